//! Each file of the catalogue is a test.

fn main() -> std::process::ExitCode {
    dlq_drill::Suite::new("../../scenarios").out("../../reports").run()
}
