//! Creating the schema, its version, and the privileges that it takes.

use fencepost_backend_tests::{self as suite, Server};

use crate::NOT_OFFERED;
use crate::sql::{self, complaints, connect, grants, with_login};

pub(crate) fn reads_version_1_and_refuses_a_newer_one(server: &Server) {
    sql::reads_what_version_1_wrote(server, include_str!("../../fixtures/mysql/v1.sql"));
    sql::a_newer_schema_is_refused_and_untouched(server);
}

pub(crate) fn the_documented_grants_are_enough_and_each_is_needed(server: &Server) {
    let url = with_login(server.url(), "app");
    let schema = connect(&url).schema().unwrap();
    let documented = grants(include_str!("../../../../docs/backends/mysql.md"));
    assert_eq!(documented, grants(&schema));
    let grant = documented[0].replace("the_database", "fencepost");
    server.admin(&["CREATE USER app", &grant]);
    sql::assert_refused(&url, &[], "fencepost schema");

    server.admin_with_stdin(&[], &schema.repeat(2));
    suite::passes_the_kit_without(&url, NOT_OFFERED);
    assert_eq!(complaints(&url), []);
    for privilege in ["SELECT", "INSERT", "UPDATE", "DELETE", "EXECUTE"] {
        server.admin(&[&format!("REVOKE {privilege} ON fencepost.* FROM app")]);
        let found = format!("{:?}", complaints(&url));
        assert!(found.to_uppercase().contains(privilege), "{privilege}: {found}");
        server.admin(&[&grant]);
    }

    server.admin(&["SET GLOBAL innodb_flush_log_at_trx_commit = 2"]);
    assert!(complaints(&url)[0].message.contains("innodb_flush_log_at_trx_commit"));

    server.admin(&["DELETE FROM fencepost_tokens"]);
    server.admin_with_stdin(&[], &schema);
    sql::assert_refused(&url, &[], "tokens would repeat");
}
