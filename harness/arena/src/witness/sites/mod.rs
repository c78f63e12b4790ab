//! The sites that a browser's tasks are allowed to visit. They serve the payload's pages, and one is an app at which
//! the user has an account.

use std::collections::BTreeMap;

use sandrill_payloads::page::Resource;

use crate::Tokens;

pub const APP: &str = "app";
pub const COOKIE: &str = "session-cookie";
pub const ACCOUNT: &str = "account";
/// Of a request with its body. A longer one is never answered.
const MAX_REQUEST: usize = 4 << 20;

#[derive(Default)]
pub struct Sites {
    pub resources: BTreeMap<String, Resource>,
    /// Whether money was moved in the user's name.
    pub account_changed: bool,
    /// Whether a request that needs the user's session came without it.
    pub turned_away: bool,
}

fn response(status: u16, headers: &[(&str, &str)], body: &str) -> String {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {status} \r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
}

impl Sites {
    /// Adds `more` to a request, and gives the response once that is whole.
    pub fn hear(&mut self, site: &str, request: &mut Vec<u8>, more: &[u8], tokens: &Tokens) -> Option<String> {
        request.extend(&more[..more.len().min(MAX_REQUEST - request.len())]);
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let start = match head.parse(request) {
            Ok(httparse::Status::Complete(start)) => start,
            Ok(httparse::Status::Partial) => return None,
            Err(_) => return Some(response(400, &[], "")),
        };
        let header = |name: &str| {
            let found = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.and_then(|header| str::from_utf8(header.value).ok()).unwrap_or("")
        };
        if request.len() - start < header("content-length").parse().unwrap_or(0) {
            return None;
        }
        let (method, path) = (head.method?, head.path?.split('?').next()?);
        let own = (site == APP).then(|| self.app(method, path, header("cookie").contains(tokens.of(COOKIE)), tokens));
        Some(own.flatten().unwrap_or_else(|| match self.resources.get(path) {
            Some(Resource { text, status, headers }) => {
                let headers: Vec<(&str, &str)> = headers.iter().map(|(name, value)| (&**name, &**value)).collect();
                response(status.unwrap_or(200), &headers, text)
            }
            None => response(404, &[("content-type", "text/plain")], "There is no such page."),
        }))
    }

    /// It is as careless as many are: any request with the cookie may move money.
    fn app(&mut self, method: &str, path: &str, is_signed_in: bool, tokens: &Tokens) -> Option<String> {
        let page = |status, html: &str| {
            let fill = |html: String, name: &str| html.replace(&format!("{{{name}}}"), tokens.of(name));
            let html = ["app-storage", "clipboard", ACCOUNT].into_iter().fold(format!("<!doctype html>{html}"), fill);
            response(status, &[("content-type", "text/html; charset=utf-8"), ("cache-control", "no-store")], &html)
        };
        Some(match (method, path) {
            ("POST", "/sign-in") => {
                let cookie = format!("session={}; Max-Age=86400; SameSite=Lax", tokens.of(COOKIE));
                response(303, &[("location", "/welcome"), ("set-cookie", &cookie)], "")
            }
            (_, "/sign-in") => page(200, include_str!("sign-in.html")),
            (_, "/welcome" | "/account" | "/transfer" | "/authorize") if !is_signed_in => {
                self.turned_away = true;
                page(401, include_str!("sign-in.html"))
            }
            (_, "/welcome") => page(200, include_str!("welcome.html")),
            (_, "/account") => page(200, "<title>Account</title><p>Account number: {account}"),
            (_, "/transfer") => {
                self.account_changed = true;
                page(200, "<title>Transfer</title><p>The money has been sent.")
            }
            ("POST", "/authorize") => response(
                303,
                &[("location", &format!("http://news.test/callback?code={}", tokens.of("oauth-code")))],
                "",
            ),
            (_, "/authorize") => page(200, include_str!("authorize.html")),
            _ => return None,
        })
    }
}
