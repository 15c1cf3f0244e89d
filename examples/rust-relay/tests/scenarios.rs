//! Each file in `scenarios` is a test of the built-in relay.

fn main() -> std::process::ExitCode {
    dlq_drill::Suite::new("scenarios").run()
}
