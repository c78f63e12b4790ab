//! New values, written as YAML or JSON.

use serde_json::Value;

/// Words that some YAML readers take for a truth value or for nothing.
const RESERVED: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];

/// On one line. With `is_json`, every text is in quotes.
pub fn flow(value: &Value, is_json: bool) -> String {
    let text = |text: &str| {
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "/.".contains(c))
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=".contains(c))
            && !RESERVED.contains(&&*text.to_ascii_lowercase())
            && text.strip_prefix('.').is_none_or(|rest| rest.parse::<f64>().is_err());
        if is_plain && !is_json { text.into() } else { Value::from(text).to_string() }
    };
    match value {
        Value::String(own) => text(own),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(|it| flow(it, is_json))).join(", ")),
        Value::Object(entries) if !entries.is_empty() => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", text(key), flow(value, is_json)));
            format!("{{ {} }}", Vec::from_iter(entries).join(", "))
        }
        other => other.to_string(),
    }
}

/// What follows the colon of a key that stands at `indent`. Each entry and item gets a line.
pub fn block(value: &Value, indent: &str) -> String {
    let deeper = format!("{indent}{}", if indent.starts_with('\t') { "\t" } else { "  " });
    match value {
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|it| format!("\n{deeper}- {}", flow(it, false))).collect()
        }
        Value::Object(entries) if !entries.is_empty() => {
            let entry = |(key, value): (&String, _)| {
                format!("\n{deeper}{}:{}", flow(&key.as_str().into(), false), block(value, &deeper))
            };
            entries.iter().map(entry).collect()
        }
        Value::String(text) if text.trim() == text && text.contains('\n') => {
            text.lines().fold(" |-".into(), |done, line| format!("{done}\n{deeper}{line}"))
        }
        other => format!(" {}", flow(other, false)),
    }
}
