"""A notebook's interpreter. It runs each cell that it reads, then marks the cell's end on both output streams."""

from __future__ import annotations

import ast
import linecache
import os
import sys
import traceback
import types


def run(source: str, name: str, scope: dict[str, object]) -> int:
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    try:
        cell = ast.parse(source, name)
        last = cell.body.pop() if cell.body and isinstance(cell.body[-1], ast.Expr) else None
        exec(compile(cell, name, "exec", dont_inherit=True), scope)
        if last:
            exec(compile(ast.Interactive([last]), name, "single", dont_inherit=True), scope)
    except SystemExit as error:
        if not (error.code is None or isinstance(error.code, int)):
            print(error.code, file=sys.stderr)
        return error.code & 255 if isinstance(error.code, int) else int(error.code is not None)
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != name:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0


def main() -> None:
    mark, own_pid = sys.argv.pop().encode(), os.getpid()
    # Copies, since a cell may read, close or replace the standard streams.
    cells, streams = os.fdopen(os.dup(0), "rb"), [os.dup(1), os.dup(2)]
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    module = types.ModuleType("__main__")
    sys.modules["__kernel__"], sys.modules["__main__"] = sys.modules["__main__"], module
    status = 0
    for number, length in enumerate(cells, 1):
        status = run(cells.read(int(length)).decode(), f"<cell {number}>", vars(module))
        if os.getpid() != own_pid:
            os._exit(status)
        for stream in streams if mark else []:
            os.write(stream, mark + bytes([status]))
    sys.exit(status)


main()
