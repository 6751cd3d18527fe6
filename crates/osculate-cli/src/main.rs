fn main() -> std::process::ExitCode {
    osculate_cli::run(std::env::args_os()).into()
}
