fn main() -> std::process::ExitCode {
    sandrill::main()
}
