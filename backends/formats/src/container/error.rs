//! The ways in which a container's settings can be wrong.

use sandrill_config::{Diagnostic, Problem};

/// What is wrong with a flag or a value. A reader of a file adds the line. The second line of each text is its hint.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has no container\ncheck that it is the right file")]
    NoContainer,
    #[error("it has more than one container\nname one with --service: {names}")]
    SeveralContainers { names: String },
    #[error("a quote is not closed\nclose it")]
    OpenQuote,
    #[error("{other} has other defaults than Docker\ngive --container the config.json that it writes")]
    OtherEngine { other: String },
    #[error("this is no `docker run`\ngive only its flags")]
    NotDockerRun,
    #[error("`{field}` has no value\ngive it one")]
    NoValue { field: String },
    #[error("`{image}` is neither a flag nor an image\nwrite the image's name, or leave it out")]
    NotAnImage { image: String },
    #[error("`{flag}` follows the image `{image}`, so Docker ignores it\nmove it, or remove it")]
    FlagAfterImage { flag: String, image: String },
    #[error("`runArgs` holds a word that is no flag\ngive each flag and each value as an item of its own")]
    NotAFlag,
    #[error("a `-` stands alone\nremove it")]
    LoneDash,
    #[error("`docker run` has no flag -{letter}\na long flag starts with --")]
    UnknownLetter { letter: String },
    #[error("`{text}` is not a whole number\nwrite digits only")]
    NotANumber { text: String },
    #[error("`{text}` is not a size\nwrite one such as 512m or 2g")]
    NotASize { text: String },
    #[error("`{text}` is not a quantity\nwrite one such as 512Mi or 2G")]
    NotAQuantity { text: String },
    #[error("`{field}` is `{value}`\nwrite true or false")]
    NotABoolean { field: String, value: String },
    #[error("this value has more than 32 variables\nuse fewer")]
    TooManyVariables,
    #[error("a `${{` is not closed\nclose it, or write `$$` for a dollar")]
    OpenBrace,
    #[error("a `$` stands before no variable's name\nwrite the value itself")]
    LoneDollar,
    #[error("the value of ${name} is not known\ngive --set {name}=VALUE")]
    UnsetVariable { name: String },
    #[error("what follows ${name} is no form of Compose's\nwrite ${{{name}}} or ${{{name}:-default}}")]
    BadExpansion { name: String },
    #[error("a variable has no name, or a wrong one\nwrite NAME=value")]
    BadVariableName,
    #[error("`{name}` is `{port}`\nwrite the number of a port")]
    NotAPort { name: String, port: String },
    #[error("a ulimit has no `=`\nwrite name=soft:hard")]
    BadUlimit,
    #[error("the soft limit of `{name}` is above its hard limit\nlower it")]
    SoftAboveHard { name: String },
    #[error("no container starts in a memory of `{written}`\ncheck its unit")]
    TooLittleMemory { written: String },
    #[error("Docker has no mode `{mode}` for `{field}`\nwrite `host`, or leave it out")]
    BadNamespaceMode { mode: String, field: String },
    #[error("`{key}` cannot be `{value}`\ncheck `{field}`")]
    BadSecurityOption { key: String, value: String, field: String },
    #[error("`{text}` is not a mount\nwrite SOURCE:TARGET or SOURCE:TARGET:ro")]
    NotAMount { text: String },
    #[error("a mount's target is `{target}`\nwrite an absolute path, as Linux spells it")]
    RelativeTarget { target: String },
    #[error("`{text}` starts with a drive of Windows\nwrite the path as the engine's Linux sees it")]
    WindowsDrive { text: String },
    #[error("`{name}` is neither a path nor a volume's name\nstart a path with /, ./ or ~/")]
    BadVolumeName { name: String },
    #[error("the bind at {target} has no source\ngive it one")]
    NoSource { target: String },
    /// A name that is not known, with those that are close to it.
    #[error("{0}")]
    Unknown(Diagnostic),
    #[error("{}", .0.message)]
    NotText(Problem),
}
