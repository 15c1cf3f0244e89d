//! Diffs that keep clear of secrets, and `scan --write`.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

/// Two queues that a function reads. `a` keeps a minute, and `b` as long as `tfvars` says.
fn stack(tfvars: &str) -> Sandbox {
    let main = r#"variable "password" { sensitive = true }
variable "retention" {}
resource "aws_lambda_function" "f" {}
resource "aws_sqs_queue" "a" {
  message_retention_seconds = 60
}
resource "aws_sqs_queue" "b" {
  message_retention_seconds = var.retention
}
resource "aws_lambda_event_source_mapping" "m" {
  for_each         = { a = aws_sqs_queue.a.arn, b = aws_sqs_queue.b.arn }
  event_source_arn = each.value
  function_name    = aws_lambda_function.f.arn
}
"#;
    Sandbox::with(&[("main.tf", main), ("terraform.tfvars", tfvars)])
}

#[test]
fn a_hunk_s_context_stops_short_of_a_secret_and_still_applies() {
    for tfvars in [
        "password = \"CANARY\"\nretention = 60\n",
        "password = \"CANARY\"\r\nretention = 60",
        "retention = 60\n\npassword = \"CANARY\"\n",
        "# a\npassword = <<-END\nCANARY\nEND\nretention = 60\n# b\n# c\n# d\n# e\n",
    ] {
        let sandbox = stack(tfvars);
        let patch = sandbox.apply_patch();
        assert!(!(patch + &sandbox.read("reports/scan.patch")).contains("CANARY"));
        assert_eq!(sandbox.read("terraform.tfvars"), tfvars.replace("60", "1209600"));
        sandbox.run(&["scan"]).expect(0, &["2 paths: 2 ok"]);
    }
}

#[test]
fn a_change_that_cannot_be_shown_is_left_to_write_and_the_others_stay_in_the_patch() {
    // Git would take a hunk with no line after it to be at the end of the file.
    let tfvars = "\u{feff}retention = 60\r\npassword = \"CANARY\"\r\n";
    let sandbox = stack(tfvars);
    sandbox
        .run(&["scan"])
        .expect(1, &["only `--write` applies it", "would show a secret: 1 change"]);
    assert!(!sandbox.apply_patch().contains("tfvars"));
    sandbox.run(&["scan"]).expect(1, &["2 paths: 1 loses events, 1 ok"]);
    assert!(!sandbox.path("reports/scan.patch").exists());

    let ran =
        sandbox.run(&["scan", "--write"]).expect(0, &["wrote terraform.tfvars", "2 paths: 2 ok"]);
    assert!(!ran.out.contains("CANARY"));
    assert_eq!(sandbox.read("terraform.tfvars"), tfvars.replace("60", "1209600"));
    sandbox.run(&["scan", "--write"]).expect(0, &["there is no change to write"]);
}

#[test]
fn write_makes_what_the_patch_would_and_keeps_links_and_permissions() {
    let [patched, written] = [(); 2].map(|()| Sandbox::copy_of("examples/shop"));
    patched.apply_patch();
    let real = written.path(".real/template.yaml");
    written.write(".real/template.yaml", written.read("template.yaml"));
    std::fs::remove_file(written.path("template.yaml")).unwrap();
    symlink(&real, written.path("template.yaml")).unwrap();
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();

    let ran =
        written.run(&["scan", "--write", "--format", "json"]).expect(0, &["Uploads -> Scanner"]);
    assert!(errors(&ran.json()[0]).is_empty());
    assert_eq!(written.read("template.yaml"), patched.read("template.yaml"));
    assert!(written.path("template.yaml").is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
