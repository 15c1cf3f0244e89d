//! The `dlq-drill` command.

/// With the system's own, a third of a large drill goes on allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    dlq_drill::cli_main()
}
