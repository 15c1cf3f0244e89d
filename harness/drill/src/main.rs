//! The `dlq-drill` command.

fn main() -> std::process::ExitCode {
    dlq_drill::cli_main()
}
