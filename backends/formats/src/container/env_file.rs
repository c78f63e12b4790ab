//! Files of variables: those that a container is given, and Compose's `.env`.

use std::path::Path;

use sandrill_config::read_text;

use super::error::Error;

/// Each entry as `NAME=value`, or a name alone. Compose takes the quotes off a value, and `docker run` does not.
pub(super) fn read(path: &Path, is_composes: bool) -> Result<Vec<String>, Error> {
    let text = read_text(path).map_err(|problem| Error::Unknown(problem.message.about(path.display())))?;
    let (mut entries, mut lines) = (Vec::new(), text.lines().map(str::trim_start));
    while let Some(line) = lines.find(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some((name, value)) = line.split_once('=').filter(|_| is_composes) else {
            entries.push(line.into());
            continue;
        };
        let value = match value.trim().split_at_checked(1) {
            Some((quote @ ("\"" | "'"), rest)) => {
                // It may go on over further lines, as a private key does.
                let mut whole = rest.to_owned();
                while !whole.contains(quote)
                    && let Some(more) = lines.next()
                {
                    whole = whole + "\n" + more;
                }
                whole.split(quote).next().unwrap_or_default().to_owned()
            }
            _ => value.split(" #").next().unwrap_or_default().trim().into(),
        };
        entries.push(format!("{}={value}", name.trim_start_matches("export ").trim()));
    }
    Ok(entries)
}
