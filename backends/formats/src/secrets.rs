//! Tells secrets from other values in users' flags and settings. It errs towards calling a value secret.

/// Takes the place of a secret that is put into other values. It passes for a secret itself.
pub const WITHHELD: &str = "WithheldBySandrill000000";

/// Whether a variable holds a secret. `value` is absent where it is not known.
pub fn is_secret(name: &str, value: Option<&str>) -> bool {
    let refers_to_one = |value: &str| {
        let mut names =
            value.split('$').skip(1).filter_map(|rest| rest.trim_start_matches('{').split([':', '}']).next());
        names.any(names_a_secret)
    };
    let is_a_digest = words(name).iter().any(|word| word.starts_with("SHA") || NOT_SECRET.contains(&&**word));
    names_a_secret(name)
        || value.is_some_and(|it| refers_to_one(it) || has_password(it) || !is_a_digest && is_opaque(it))
}

/// The words in a name that say that a long, random value is public.
const NOT_SECRET: [&str; 9] = ["CHECKSUM", "COMMIT", "DIGEST", "GPG", "HASH", "ID", "PATH", "REVISION", "VERSION"];

fn words(name: &str) -> Vec<String> {
    name.split(['_', '-', '.']).map(str::to_ascii_uppercase).collect()
}

fn names_a_secret(name: &str) -> bool {
    const WORDS: &str = "KEY APIKEY TOKEN SECRET PASSWORD PASSWD PASS PASSPHRASE CREDENTIAL CREDENTIALS DSN PAT";
    let words = words(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    // Images name the public key that signed their contents, and `_FILE` names a path.
    !matches!(words[..], ["GPG", "KEY"] | [.., "FILE" | "PATH" | "FD"])
        && words.iter().any(|word| WORDS.split(' ').any(|own| own == *word) || word.ends_with("PASSWORD"))
}

fn has_password(value: &str) -> bool {
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    authority.is_some_and(|(account, _)| account.contains(':'))
}

/// Whether it has a long run of letters and digits, as keys and tokens do.
fn is_opaque(value: &str) -> bool {
    let is_mixed = |run: &str| run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic);
    !value.starts_with('/')
        && value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= 20 && is_mixed(run))
}

/// Whether a file's name says that it holds secrets.
pub fn holds_secrets(file: &std::path::Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_a_kind = |part: &str| ["env", "pem", "p12", "pfx", "netrc", "npmrc", "htpasswd", "secrets"].contains(&part);
    name.starts_with("id_") || name.split('.').any(is_a_kind) || names_a_secret(&name)
}

/// A command line with each secret replaced by what `withhold` gives for its name.
pub fn without_secrets(line: &[String], withhold: impl Fn(&str) -> String) -> Vec<String> {
    let hide = |(at, word): (usize, &String)| {
        let before = |count: usize| at.checked_sub(count).map_or("", |at| &*line[at]);
        // The name of an earlier word, as in `--token VALUE` and bubblewrap's `--setenv NAME VALUE`.
        let is_value = before(2) == "--setenv" || before(1).starts_with("--") && !before(1).contains('=');
        let is_named = before(2) == "--setenv" && is_secret(before(1), Some(word))
            || is_value && !word.starts_with('-') && names_a_secret(before(1));
        if is_named {
            return withhold(before(1).trim_start_matches('-'));
        }
        for (end, _) in word.match_indices('=') {
            let name = word[..end].rsplit(['=', ' ', ',']).next().unwrap_or_default();
            let (name, value) = (name.strip_prefix("-e").unwrap_or(name), &word[end + 1..]);
            // A flag's own value is no variable's, and may be a digest or another `NAME=value`.
            if if name.starts_with('-') { names_a_secret(name) } else { is_secret(name, Some(value)) } {
                return format!("{}={}", &word[..end], withhold(name.trim_start_matches('-')));
            }
        }
        if has_password(word) { withhold("url") } else { word.clone() }
    };
    line.iter().enumerate().map(hide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_or_its_shape() {
        for (name, value, expected) in [
            ("OPENAI_API_KEY", "x", true),
            ("DATABASE", "postgres://app:pw@db/app", true),
            ("ALIAS", "${GITHUB_TOKEN}", true),
            ("UPSTREAM", "sk-Ab1Cd2Ef3Gh4Ij5Kl6Mn7Op8", true),
            ("PYTHON_SHA256", "07a4356e912900e61a15cb0949a06c4a", false),
            ("TOKEN_FILE", "/run/token", false),
            ("HTTP_PROXY", "http://proxy:3128", false),
        ] {
            assert_eq!(is_secret(name, Some(value)), expected, "{name}");
        }
        assert!(is_secret("ANY", Some(WITHHELD)));
    }

    #[test]
    fn a_command_line_keeps_all_but_its_secrets() {
        for (line, expected) in [
            ("run -e API_KEY=s3 -e MODE=ci image", "run -e API_KEY=<API_KEY> -e MODE=ci image"),
            ("run --env=A_TOKEN=s3 -eB_PASS=s3 -e C_KEY", "run --env=A_TOKEN=<A_TOKEN> -eB_PASS=<B_PASS> -e C_KEY"),
            ("box --setenv A_KEY s3 --setenv HOME /h", "box --setenv A_KEY <A_KEY> --setenv HOME /h"),
            ("box --token s3 --password=s3 --pass-fd 3", "box --token <token> --password=<password> --pass-fd 3"),
            ("box --proxy http://me:s3@proxy", "box --proxy <url>"),
        ] {
            let words: Vec<String> = line.split(' ').map(String::from).collect();
            assert_eq!(without_secrets(&words, |name| format!("<{name}>")).join(" "), expected);
        }
    }
}
