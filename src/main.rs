fn main() -> std::process::ExitCode {
    vtbl::cli::main()
}
