//! The library as an extension of Python and of Node. Each gets one function, which takes a question's fields and gives
//! why it is refused, or nothing. Both interfaces are stable ones, and their objects are only passed on.

use core::ffi::c_int;
use core::ptr::null;

use crate::agreed::{FOLDER, MAX_ANSWER};
use crate::ask::Question;
use crate::{Text, concatenate, function, variable};

/// Of either runtime, or null.
type Object = usize;

fn answer(fields: *const u8, length: usize, room: &mut [u8; MAX_ANSWER]) -> &[u8] {
    // SAFETY: the runtime has given both for one of its buffers, which the caller holds.
    let fields = if fields.is_null() { &[] } else { unsafe { core::slice::from_raw_parts(fields, length) } };
    Question::new().raw(fields).refusal(room).unwrap_or_default().trim_ascii_end()
}

/// A `PyMethodDef`.
#[repr(C)]
struct Method(&'static u8, extern "C" fn(Object, Object) -> Object, c_int, usize);

extern "C" fn ask_from_python(_: Object, question: Object) -> Object {
    let ask = || {
        let (mut fields, mut length, mut room) = (null(), 0, [0; MAX_ANSWER]);
        let open = function!(Anywhere, PyBytes_AsStringAndSize(Object, &mut *const u8, &mut usize) -> c_int)?;
        (open(question, &mut fields, &mut length) == 0).then(|| python_bytes(answer(fields, length, &mut room)))?
    };
    ask().unwrap_or(0)
}

fn python_bytes(bytes: &[u8]) -> Option<Object> {
    Some(function!(Anywhere, PyBytes_FromStringAndSize(*const u8, usize) -> Object)?(bytes.as_ptr(), bytes.len()))
}

/// Runs `start.py`, which always ends with an exception, so no module is made.
///
/// As a file of its own, even an empty `sitecustomize.py` would slow Python's start by more than a tenth: no cached
/// bytecode suits every version, and the first `compile` builds the whole `ast` module. This way does without that.
#[unsafe(no_mangle)]
extern "C" fn PyInit_sitecustomize() -> Object {
    const ONE_ARGUMENT: c_int = 8;
    const AS_FILE: c_int = 257;
    static ASK: Method = Method(&b"ask\0"[0], ask_from_python, ONE_ARGUMENT, 0);
    let start = || {
        let names = function!(Anywhere, PyDict_New() -> Object)?();
        let values = [
            (c"__builtins__", function!(Anywhere, PyEval_GetBuiltins() -> Object)?()),
            (c"ask", function!(Anywhere, PyCFunction_NewEx(&Method, Object, Object) -> Object)?(&ASK, 0, 0)),
            (c"folder", python_bytes(FOLDER.as_bytes())?),
            (c"source", python_bytes(include_bytes!("../audit.py"))?),
        ];
        let set = function!(Anywhere, PyDict_SetItemString(Object, Text, Object) -> c_int)?;
        let run = function!(Anywhere, PyRun_StringFlags(*const u8, c_int, Object, Object, usize) -> Object)?;
        let is_set =
            names != 0 && values.iter().all(|(name, value)| *value != 0 && set(names, name.as_ptr(), *value) == 0);
        is_set.then(|| run(concat!(include_str!("../start.py"), "\0").as_ptr(), AS_FILE, names, names, 0))
    };
    start();
    0
}

#[used]
#[unsafe(link_section = ".init_array")]
static BEGIN: extern "C" fn() = keep_python_hooked;

unsafe extern "C" {
    fn malloc(length: usize) -> *mut u8;
    fn putenv(variable: Text) -> c_int;
    safe fn dlerror() -> Text;
}

/// `PYTHONPATH=src python3` is an everyday command, and must not lose the hook.
extern "C" fn keep_python_hooked() {
    let is_first = |path: &&[u8]| path.split(|byte| *byte == b':').next() == Some(FOLDER.as_bytes());
    let Some(path) = variable(c"PYTHONPATH").filter(|path| !is_first(path)) else { return };
    if function!(Anywhere, Py_Initialize() -> ()).is_none() {
        // Or the program would take this failure for its own.
        dlerror();
        return;
    }
    let parts: [&[u8]; 4] = [b"PYTHONPATH=", FOLDER.as_bytes(), if path.is_empty() { b"" } else { b":" }, path];
    let length = parts.iter().map(|part| part.len()).sum::<usize>() + 1;
    // SAFETY: no memory is passed.
    let Some(room) = core::ptr::NonNull::new(unsafe { malloc(length) }) else { return };
    // SAFETY: the memory is new, has this length, and is only written.
    let room = unsafe { core::slice::from_raw_parts_mut(room.as_ptr(), length) };
    // SAFETY: it is a C string that is never freed.
    concatenate(room, &parts).map(|variable| unsafe { putenv(variable) });
}

extern "C" fn ask_from_node(node: Object, call: Object) -> Object {
    let ask = || {
        let (mut count, mut question, mut fields, mut length, mut room, mut text) =
            (1, 0, null(), 0, [0; MAX_ANSWER], 0);
        let arguments =
            function!(Anywhere, napi_get_cb_info(Object, Object, &mut usize, &mut Object, usize, usize) -> c_int)?;
        let open = function!(Anywhere, napi_get_buffer_info(Object, Object, &mut *const u8, &mut usize) -> c_int)?;
        let string = function!(Anywhere, napi_create_string_utf8(Object, *const u8, usize, &mut Object) -> c_int)?;
        arguments(node, call, &mut count, &mut question, 0, 0);
        open(node, question, &mut fields, &mut length);
        let answer = answer(fields, length, &mut room);
        string(node, answer.as_ptr(), answer.len(), &mut text);
        Some(text)
    };
    ask().unwrap_or(0)
}

/// Node has no way of its own to wait for a socket's answer.
#[unsafe(no_mangle)]
extern "C" fn napi_register_module_v1(node: Object, _: Object) -> Object {
    type Callback = extern "C" fn(Object, Object) -> Object;
    let mut ask = 0;
    let create = function!(Anywhere, napi_create_function(Object, Text, usize, Callback, usize, &mut Object) -> c_int);
    create.map(|create| create(node, c"ask".as_ptr(), 3, ask_from_node, 0, &mut ask));
    ask
}
