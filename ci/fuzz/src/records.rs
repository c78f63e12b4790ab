//! Run records. Changed bytes would only break their JSON, so an input is a list of edits to a real record.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use sandrill_reports::{Format, Run, explain, report};
use serde_json::{Value, json};

macro_rules! samples {
    ($($name:literal),*) => {
        [$(include_str!(concat!("../../../harness/tests/samples/11c4afe/runs/", $name, "/run.json"))),*]
    };
}

static SAMPLES: LazyLock<[Value; 5]> = LazyLock::new(|| {
    samples!["drill", "ablation", "bench", "fault", "replay-differs"].map(|text| serde_json::from_str(text).unwrap())
});

/// The pointer of a value below `value`. It is chosen a level at a time, or the many results would get nearly all edits.
fn choose(value: &Value, bytes: &mut Unstructured) -> Result<String> {
    let (key, child) = match value {
        Value::Array(items) if !items.is_empty() => {
            bytes.choose_index(items.len()).map(|index| (index.to_string(), &items[index]))?
        }
        Value::Object(fields) if !fields.is_empty() => {
            bytes.choose_iter(fields).map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), child))?
        }
        _ => return Ok(String::new()),
    };
    Ok(format!("/{key}{}", if bytes.ratio(1, 5)? { String::new() } else { choose(child, bytes)? }))
}

/// Most edits keep a value's type, so that the record is still read.
fn edit(value: &mut Value, other: &Value, bytes: &mut Unstructured) -> Result<()> {
    match (bytes.int_in_range(0..=5)?, &mut *value) {
        (0, _) => *value = other.clone(),
        (1, Value::Array(items)) if !items.is_empty() => items.push(bytes.choose(items)?.clone()),
        (_, Value::Array(items)) => items.truncate(bytes.int_in_range(0..=2)?),
        (_, Value::Object(fields)) if !fields.is_empty() => {
            _ = fields.remove(&bytes.choose_iter(fields.keys())?.clone())
        }
        (_, Value::Number(number)) if number.is_f64() => *value = json!(bytes.choose(&[0.0, -1.0, 1e-300, 1e300])?),
        (_, Value::Number(_)) => *value = json!(bytes.choose(&[0, 1, 255, u32::MAX.into(), u64::MAX])?),
        (_, Value::Bool(truth)) => *truth = !*truth,
        _ => *value = bytes.arbitrary::<&str>()?.into(),
    }
    Ok(())
}

fn edited(bytes: &mut Unstructured) -> Result<Value> {
    let sample = bytes.choose(&*SAMPLES)?;
    let mut record = sample.clone();
    for _ in 0..bytes.int_in_range(1..=6)? {
        let (at, from) = (choose(sample, bytes)?, choose(sample, bytes)?);
        if let Some((value, other)) = record.pointer_mut(&at).zip(sample.pointer(&from)) {
            edit(value, other, bytes)?;
        }
    }
    Ok(record)
}

/// A record that is read can be shown in any format, and what is shown cannot steer a terminal.
pub fn record(bytes: &[u8]) {
    use Format::{Brief, Csv, Html, Json, Junit, Markdown, Prometheus, Sarif, Table};
    let mut bytes = Unstructured::new(bytes);
    let formats = [Table, Markdown, Brief, Html { folder: None, history: None }, Json, Csv, Junit, Sarif, Prometheus];
    let format = bytes.choose_iter(formats).unwrap();
    let Some(run) = edited(&mut bytes).ok().and_then(|record| serde_json::from_value::<Run>(record).ok()) else {
        return;
    };
    let explained = run.results.first().and_then(|result| explain(&run, &result.payload, &[]).ok());
    for text in explained.into_iter().chain(report(&[run], format)) {
        assert!(!text.contains('\x1b'), "{text}");
    }
}
