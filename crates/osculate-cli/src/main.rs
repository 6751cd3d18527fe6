use osculate_cli::allocator::{Allocator, return_memory_sooner};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> std::process::ExitCode {
    return_memory_sooner();
    osculate_cli::run(std::env::args_os()).into()
}
