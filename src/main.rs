fn main() -> std::process::ExitCode {
    vtbl::main()
}
