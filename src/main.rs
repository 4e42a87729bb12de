fn main() -> std::process::ExitCode {
    whlfactory::cli::main()
}
