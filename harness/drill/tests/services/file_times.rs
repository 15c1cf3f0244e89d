//! The times that programs read from files.

use crate::clocks::after;
use crate::processes::{assert_counts, result, sandbox};

#[track_caller]
fn assert_holds(work: &str) {
    assert_counts(&after(work), [1, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn each_file_has_the_date_at_which_it_was_written() {
    // Several jumps may fit in one tick of the kernel's clock. Before Linux 6.13, the files of the first
    // minute may then be dated early.
    assert_holds(
        "written = {}
for name in map(str, range(50)):
    open(name, 'w').close(); written[name] = time.time()
    os.stat('0'); time.sleep(10)
for name, date in list(written.items())[7:]:
    status = os.stat(name)
    assert all(date - 5 < it <= date for it in [status.st_mtime, status.st_ctime]), (name, date, status)
assert abs(os.stat('.').st_mtime - written['49']) < 5",
    );
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_time_that_was_set_or_is_from_before_the_run_is_left_alone() {
    assert_holds(
        "import importlib.util
cached = open(importlib.util.cache_from_source(json.__file__), 'rb').read(12)
assert int.from_bytes(cached[8:], 'little') == int(os.stat(json.__file__).st_mtime)
open('f', 'w').close()
for date in [1000, int(time.time()) - 60, int(time.time()) + 60, 4_000_000_000]:
    os.utime('f', (date, date)); time.sleep(100)
    assert os.stat('f').st_mtime == date
os.utime('f'); time.sleep(100)
assert 100 <= time.time() - os.stat('f').st_mtime < 110",
    );
}

#[test]
#[ignore = "needs Node, Java and ci/python-envs"]
fn node_java_and_shell_tools_see_a_file_s_age() {
    assert_holds(
        r#"open('Age.java', 'w').write('class Age { public static void main(String[] a) { System.out.print((System.currentTimeMillis() - new java.io.File("f").lastModified()) / 60000); } }')
open('f', 'w').close(); time.sleep(300)
for command in [
    'find f -mmin +4 -mmin -7 -printf 5',
    'echo $(( ($(date +%s) - $(stat -c %Y f)) / 60 ))',
    'node -p "Math.floor((Date.now() - fs.statSync(`f`).mtimeMs) / 60000)"'.replace('`', "'"),
    'java Age.java',
]:
    minutes = subprocess.check_output(command, shell=True).strip()
    assert minutes == b'5', (command, minutes)"#,
    );
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_file_ages_while_no_process_runs() {
    // The file is an hour old at each event: `setup` writes it first, and then the first invocation.
    // Each invocation times out, so each has a process of its own.
    let sandbox = sandbox(
        "setup: [touch, f]
events: { count: 2, at: 1h, for: 2h }
queues: { q: {} }
relay: { lambda: { timeout: 10s, max_retries: 0 }, handler: { python: app.handle }, env: { ENV } }",
    );
    sandbox.write(
        "app.py",
        "import json, os, time, urllib.request
def handle(event, _):
    assert 3500 < time.time() - os.path.getmtime('f') < 3700
    open('f', 'w').close()
    urllib.request.urlopen(os.environ['BUS'], json.dumps(event).encode())
    time.sleep(60)
",
    );
    assert_counts(&result(&sandbox, "current", &["s.yaml"]), [2, 0, 0, 0, 0, 0]);
}
