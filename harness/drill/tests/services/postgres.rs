//! The TCP proxy, in front of a real PostgreSQL from Debian's package.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::sinks::{expect, ran};
use crate::support::{Sandbox, eventually};

/// A server of its own on a free port, which is stopped when this is dropped.
struct Postgres {
    folder: Sandbox,
    port: u16,
}

impl Postgres {
    fn start() -> Self {
        let folder = Sandbox::with(&[]);
        std::fs::set_permissions(folder.path(""), std::fs::Permissions::from_mode(0o777)).unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder, port };
        let options = format!(
            "-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        );
        assert!(server.run("initdb", &["--auth=trust", "--username=drill", "--no-sync"]));
        assert!(server.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &options]));
        eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).ok());
        server
    }

    /// PostgreSQL will not run as root, so root runs it as the package's own user.
    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let versions =
            std::fs::read_dir("/usr/lib/postgresql").expect("install Debian's postgresql");
        let path = versions
            .map(|version| version.unwrap().path())
            .max()
            .unwrap()
            .join("bin")
            .join(program);
        let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
        let mut command = Command::new(if is_root { "runuser" } else { "env" });
        command
            .args(if is_root { &["--user=postgres", "--"][..] } else { &[] })
            .arg(path)
            .arg("--pgdata=data")
            .args(arguments);
        command.current_dir(self.folder.path("")).stdout(Stdio::null()).status().unwrap().success()
    }

    fn scenario(&self, handler: &str, faults: &str) -> String {
        let port = self.port;
        let psql = format!("psql, 'postgresql://drill@127.0.0.1:{port}/postgres', -Atc");
        format!(
            "
events: {{ count: 4 }}
queues: {{ q: {{}} }}
setup: [{psql}, 'drop table if exists orders; create table orders (id text)']
endpoints:
  db: {{ forward: '127.0.0.1:{port}', list: [{psql}, 'select id from orders'] }}
relay:
  from: q
  to: db
  lambda: {{ window: 1s, timeout: 20s }}
  HANDLER {handler}]
  env: {{ PGHOST: '{{{{endpoints.db.host}}}}', PGPORT: '{{{{endpoints.db.port}}}}', PGUSER: drill, PGDATABASE: postgres }}
faults: [{faults}]"
        )
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}

#[test]
#[ignore = "needs Debian's postgresql, and ci/python-envs"]
fn the_user_s_own_database_takes_faults_and_is_asked_what_it_holds() {
    let server = Postgres::start();
    let outage = "outage: { target: db, for: 10m }";
    assert_eq!(
        expect(&server.scenario("sql_careful", outage), "pass", &[])["sinks"]["db"]["delivered"],
        4
    );
    let no_setup = server.scenario("sql_careless", outage).replace("setup:", "#");
    ran(&no_setup, &[])
        .expect(3, &["`db` holds 4 events of this drill before it starts", "`setup`"]);
    expect(&server.scenario("sql_careless", outage), "fail", &[("error_swallowed", 4)]);
    expect(
        &server.scenario("sql_careless", "outage: { target: db, as: hang, times: 1 }"),
        "fail",
        &[("error_swallowed", 4)],
    );
    expect(&server.scenario("sql_uncommitted", ""), "fail", &[("not_stored", 4)]);
    // The batch is committed, and comes again.
    expect(&server.scenario("sql_plain", "redelivery: {}"), "fail", &[("redelivered", 4)]);
    expect(
        &server.scenario("sql_careful", "redelivery: {}, lost_ack: { target: db, times: 2 }"),
        "pass",
        &[],
    );
    let yaml = server.scenario("sql_careful", "");
    drop(server);
    ran(&yaml, &[]).expect(3, &["`setup` failed"]);
    ran(&yaml.replace("setup:", "#"), &[]).expect(3, &["where nothing answers"]);
}
