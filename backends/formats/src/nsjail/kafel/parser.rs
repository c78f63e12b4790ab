//! Parses definitions, policies and blocks. A name must be defined before its use, so one pass resolves them all.

use std::collections::BTreeMap;
use std::mem;

use sandrill_config::{Problem, diagnostic};

use super::calls::{Arch, Argument, GUARDS, Width};
use super::expression::{self, Scope};
use super::rules::{Action, Policy, Rule};
use super::tokens::{ACTIONS, Place, Token, Tokens, unknown};

const MAX_ARGUMENTS: usize = 6;

pub fn parse(tokens: Tokens, arch: Arch) -> Result<Policy, Problem> {
    Parser { tokens, arch, constants: BTreeMap::new(), names: BTreeMap::new(), policies: Vec::new() }.program()
}

enum Entry {
    Rule(Rule),
    /// An index into the named policies.
    Use(usize),
}

/// How a rule says which call it is for.
enum Target {
    Number(u64),
    Name(String, Place),
}

struct Parser {
    tokens: Tokens,
    arch: Arch,
    constants: BTreeMap<String, u64>,
    names: BTreeMap<String, usize>,
    policies: Vec<Vec<Entry>>,
}

impl Parser {
    fn program(mut self) -> Result<Policy, Problem> {
        if *self.tokens.peek() == Token::End {
            return Err(self
                .tokens
                .place()
                .problem(diagnostic!("the policy is empty", "write at least `DEFAULT ALLOW`")));
        }
        let (mut main, mut default) = (Vec::new(), None);
        while *self.tokens.peek() != Token::End {
            let place = self.tokens.place();
            if self.tokens.take("#") {
                self.constant()?;
            } else if self.tokens.take("POLICY") {
                self.policy()?;
            } else if self.tokens.take("DEFAULT") {
                if default.replace(self.action(&[])?).is_some() {
                    return Err(place.problem(diagnostic!("`DEFAULT` is given twice", "keep one of them")));
                }
            } else {
                self.statements(&mut main, &["USE", "POLICY", "DEFAULT"])?;
            }
        }
        Ok(Policy { rules: expand(main, self.policies), default: default.unwrap_or(Action::KILL) })
    }

    fn constant(&mut self) -> Result<(), Problem> {
        const HINT: &str = "write `#define NAME 1`; a comment starts with `//`";
        self.tokens.expect("define", HINT)?;
        let (name, place) = self.tokens.name("a constant's name", HINT)?;
        let value = self.tokens.number(HINT)?;
        match self.constants.insert(name.clone(), value) {
            Some(old) if old != value => {
                Err(place.problem(diagnostic!("`{name:.80}` is already defined as {old}", "rename one of them")))
            }
            _ => Ok(()),
        }
    }

    fn policy(&mut self) -> Result<(), Problem> {
        const HINT: &str = "write `POLICY name { ALLOW { read } }`";
        let (name, place) = self.tokens.name("a policy's name", HINT)?;
        if self.names.contains_key(&name) {
            return Err(place.problem(diagnostic!("the policy `{name:.80}` is defined twice", "rename one of them")));
        }
        self.tokens.expect("{", HINT)?;
        let mut entries = Vec::new();
        if !self.tokens.take("}") {
            self.statements(&mut entries, &["USE"])?;
            self.tokens.expect("}", "inside a policy, put `,` between blocks")?;
        }
        self.names.insert(name, self.policies.len());
        self.policies.push(entries);
        Ok(())
    }

    /// Blocks and `USE`s with commas between them. `others` are the words besides actions that could stand here.
    fn statements(&mut self, entries: &mut Vec<Entry>, others: &[&'static str]) -> Result<(), Problem> {
        loop {
            if self.tokens.take("USE") {
                let (name, place) = self.tokens.name("a policy's name", "write `USE name`")?;
                let missing = || place.problem(unknown("policy", &name, self.names.keys().map(String::as_str)));
                entries.push(Entry::Use(*self.names.get(&name).ok_or_else(missing)?));
            } else {
                self.block(entries, others)?;
            }
            if !self.tokens.take(",") {
                return Ok(());
            }
        }
    }

    fn block(&mut self, entries: &mut Vec<Entry>, others: &[&'static str]) -> Result<(), Problem> {
        let action = self.action(others)?;
        self.tokens.expect("{", "list the calls in braces, as in `ALLOW { read, write }`")?;
        if self.tokens.take("}") {
            return Ok(());
        }
        loop {
            entries.extend(self.rule(action)?.map(Entry::Rule));
            if !self.tokens.take(",") {
                return self.tokens.expect("}", "put `,` between calls, and `}` after the last");
            }
        }
    }

    fn action(&mut self, others: &[&'static str]) -> Result<Action, Problem> {
        let action = match self.tokens.peek() {
            Token::Fixed("ALLOW") => libc::SECCOMP_RET_ALLOW,
            Token::Fixed("LOG") => libc::SECCOMP_RET_LOG,
            Token::Fixed("KILL" | "KILL_THREAD" | "DENY") => libc::SECCOMP_RET_KILL_THREAD,
            Token::Fixed("KILL_PROCESS") => libc::SECCOMP_RET_KILL_PROCESS,
            Token::Fixed("USER_NOTIF") => libc::SECCOMP_RET_USER_NOTIF,
            Token::Fixed("ERRNO") => return self.action_with_data(libc::SECCOMP_RET_ERRNO),
            Token::Fixed("TRAP") => return self.action_with_data(libc::SECCOMP_RET_TRAP),
            Token::Fixed("TRACE") => return self.action_with_data(libc::SECCOMP_RET_TRACE),
            Token::Name(word) => {
                let known = ACTIONS.iter().chain(others).copied();
                return Err(self.tokens.place().problem(unknown("keyword", word, known)));
            }
            _ => {
                return Err(self
                    .tokens
                    .expected("an action", "write one such as `ALLOW`; no `,` follows a last block"));
            }
        };
        self.tokens.advance();
        Ok(Action(action))
    }

    fn action_with_data(&mut self, action: u32) -> Result<Action, Problem> {
        const HINT: &str = "give a number from 0 to 65535, as in `ERRNO(1)`";
        self.tokens.advance();
        self.tokens.expect("(", HINT)?;
        let (place, data) = (self.tokens.place(), self.tokens.number(HINT)?);
        let data = u16::try_from(data).map_err(|_| place.problem(diagnostic!("{data} is out of range", "{HINT}")))?;
        self.tokens.expect(")", HINT)?;
        Ok(Action(action | u32::from(data)))
    }

    /// One call in a block. The result is nothing if it is for another architecture.
    fn rule(&mut self, action: Action) -> Result<Option<Rule>, Problem> {
        let (target, declared, applies) = (self.target()?, self.declared_arguments()?, self.guard()?);
        let call = match target {
            _ if !applies => None,
            // Kafel keeps the low 32 bits, which is how `SYSCALL[-1]` works.
            Target::Number(number) => Some((number as u32, &[][..])),
            Target::Name(name, place) => {
                let missing = || self.arch.unknown_call(&name, self.constants.keys().map(String::as_str));
                let call = self.arch.calls().get(name.as_str()).ok_or_else(|| place.problem(missing()))?;
                Some((call.number, call.arguments.as_slice()))
            }
        };
        let mut condition = None;
        if self.tokens.take("{") && !self.tokens.take("}") {
            let arguments = call.map(|(_, built_in)| declared.as_deref().unwrap_or(built_in));
            condition = Some(expression::condition(&mut self.tokens, Scope { constants: &self.constants, arguments })?);
            self.tokens.expect("}", "join comparisons with `&&` or `||`, and end them with `}`")?;
        }
        Ok(call.map(|(number, _)| Rule { number, condition, action }))
    }

    fn target(&mut self) -> Result<Target, Problem> {
        if self.tokens.take("SYSCALL") {
            const HINT: &str = "write `SYSCALL[39]`; a constant stands by itself, without `SYSCALL`";
            self.tokens.expect("[", HINT)?;
            let number = self.tokens.number(HINT)?;
            self.tokens.expect("]", HINT)?;
            return Ok(Target::Number(number));
        }
        let hint = "write a name or `SYSCALL[39]`; no `,` follows a last call";
        let (name, place) = self.tokens.name("a system call", hint)?;
        Ok(self.constants.get(&name).copied().map_or(Target::Name(name, place), Target::Number))
    }

    /// Names in brackets replace the built-in ones, and all have 64 bits.
    fn declared_arguments(&mut self) -> Result<Option<Vec<Argument>>, Problem> {
        const HINT: &str = "name the arguments in order, as in `write(fd, data, size)`";
        if !self.tokens.take("(") {
            return Ok(None);
        }
        let mut arguments: Vec<Argument> = Vec::new();
        while !self.tokens.take(")") {
            if !arguments.is_empty() {
                self.tokens.expect(",", HINT)?;
            }
            let (name, place) = self.tokens.name("an argument's name", HINT)?;
            if arguments.iter().any(|argument| argument.name == name) {
                return Err(
                    place.problem(diagnostic!("the argument `{name:.80}` is named twice", "rename one of them"))
                );
            }
            if arguments.len() == MAX_ARGUMENTS {
                return Err(place.problem(diagnostic!("too many arguments", "a call has at most {MAX_ARGUMENTS}")));
            }
            arguments.push(Argument { name, width: Width::Wide });
        }
        Ok(Some(arguments))
    }

    /// Whether the rule is for our architecture, as one without `ON` is.
    fn guard(&mut self) -> Result<bool, Problem> {
        const HINT: &str = "write `ON x86_64` or `ON { x86_64, aarch64 }`";
        if !self.tokens.take("ON") {
            return Ok(true);
        }
        let (is_list, mut listed) = (self.tokens.take("{"), Vec::new());
        while listed.is_empty() || is_list && self.tokens.take(",") {
            let (name, place) = self.tokens.name("an architecture", HINT)?;
            let Some((_, arch)) = GUARDS.into_iter().find(|(guard, _)| guard.eq_ignore_ascii_case(&name)) else {
                return Err(place.problem(unknown("architecture", &name, GUARDS.map(|(guard, _)| guard))));
            };
            if listed.contains(&arch) {
                return Err(place.problem(diagnostic!("the architecture `{arch}` is given twice", "keep one of them")));
            }
            listed.push(arch);
        }
        if is_list {
            self.tokens.expect("}", HINT)?;
        }
        Ok(listed.contains(&self.arch.name()))
    }
}

/// A second `USE` of a policy can never match first, so each is emptied by its first and nothing multiplies.
fn expand(main: Vec<Entry>, mut policies: Vec<Vec<Entry>>) -> Vec<Rule> {
    let (mut rules, mut open) = (Vec::new(), vec![main.into_iter()]);
    while let Some(innermost) = open.last_mut() {
        match innermost.next() {
            Some(Entry::Rule(rule)) => rules.push(rule),
            Some(Entry::Use(index)) => open.push(mem::take(&mut policies[index]).into_iter()),
            None => drop(open.pop()),
        }
    }
    rules
}
