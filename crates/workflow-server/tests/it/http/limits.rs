use std::io::Write;

use serde_json::json;

use super::replica::{message, post_head, rest_of};
use crate::project::{Project, assert_has};

#[test]
fn a_body_over_the_limit_gets_413() {
    let project = Project::new();
    let replica = project.replica(&["--max-body-bytes", "200"]);
    let ping = message("ping", json!({}));
    assert_eq!(replica.client().post(&format!("{ping:200}")).status, 200);
    assert_has(&replica.client().post(&format!("{ping:201}")).problem(413, "PayloadTooLarge"), &["200 bytes"]);

    let chunked = format!("{}c9\r\n{ping:201}\r\n", post_head("transfer-encoding: chunked"));
    assert_has(&rest_of(replica.connect(&chunked)), &["413 Payload Too Large"]);
}

#[test]
fn a_declared_length_is_refused_before_the_body_is_sent() {
    let project = Project::new();
    let replica = project.replica(&[]);
    assert_has(&rest_of(replica.connect(&post_head("content-length: 4194305"))), &["413", "4194304 bytes"]);
}

#[test]
fn a_client_that_sends_everything_before_it_reads_still_gets_413() {
    let project = Project::new();
    let replica = project.replica(&[]);
    let mut stream = replica.connect(&post_head(&format!("content-length: {}", 12 << 20)));
    stream.write_all(&vec![b' '; 12 << 20]).unwrap();
    assert_has(&rest_of(stream), &["413"]);
}

#[test]
fn a_token_over_its_rate_gets_429_and_others_go_on() {
    let project = Project::new();
    project.write("tokens", "busy agent busy-token\ncalm agent calm-token\n");
    let replica = project.replica(&["--tokens", "tokens", "--max-rate", "2"]);
    let busy = replica.client().with_token("busy-token");
    assert_eq!([busy.ping().status, busy.ping().status], [200, 200]);
    let refused = (0..100).map(|_| busy.ping()).find(|response| response.status != 200).unwrap();
    assert_has(&refused.problem(429, "TooManyRequests"), &["2 requests a second"]);
    assert_eq!(replica.client().with_token("calm-token").ping().status, 200);
    assert_eq!(busy.get("/health").status, 200);

    std::thread::sleep(std::time::Duration::from_secs(
        refused.headers["retry-after"].to_str().unwrap().parse().unwrap(),
    ));
    assert_eq!(busy.ping().status, 200);
}

#[test]
fn too_many_requests_at_once_get_429() {
    let project = Project::new();
    let replica = project.replica(&["--max-requests", "2"]);
    let held = [replica.begin_post(1), replica.begin_post(1)];
    assert_has(&replica.client().ping().problem(429, "TooManyRequests"), &["--max-requests"]);
    for stream in held {
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        rest_of(stream);
    }
    assert_eq!(replica.client().ping().status, 200);
}

#[test]
fn one_tokens_stalled_requests_leave_room_for_the_others() {
    let project = Project::new();
    project.write("tokens", "stuck agent stuck-token\ncalm agent calm-token\n");
    let replica = project.replica(&["--tokens", "tokens", "--max-requests", "8"]);
    let [stuck, calm] = ["stuck-token", "calm-token"].map(|token| replica.client().with_token(token));
    let stalled = [(); 6].map(|()| replica.begin_post_with("authorization: Bearer stuck-token\r\n", 1));
    assert_has(&stuck.ping().problem(429, "TooManyRequests"), &["6 requests", "its share"]);
    assert_eq!([calm.ping().status, calm.get("/").status, calm.get("/metrics").status], [200; 3]);

    for stream in stalled {
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        rest_of(stream);
    }
    assert_eq!(stuck.ping().status, 200);
}

#[test]
fn connections_that_stall_are_closed() {
    let project = Project::new();
    let replica = project.replica(&["--idle-seconds", "1"]);
    let [silent, in_head, after_request] =
        ["", "GET /health HTTP/1.1\r\nho", "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n"]
            .map(|sent| replica.connect(sent));
    let in_body = replica.begin_post(10);
    assert_eq!([rest_of(silent), rest_of(in_head)], ["", ""]);
    assert_has(&rest_of(after_request), &["200 OK"]);
    assert_has(&rest_of(in_body), &["408 Request Timeout"]);
}

#[test]
fn new_connections_push_out_the_longest_unused_but_cut_no_request() {
    let project = Project::new();
    let replica = project.replica(&["--max-connections", "2"]);
    let ping = message("ping", json!({}));
    let mut under_way = replica.begin_post(ping.len());
    let (abandoned, _newer) = (replica.connect(""), replica.connect(""));
    assert_eq!(replica.client().ping().status, 200);
    assert_eq!(rest_of(abandoned), "");
    under_way.write_all(ping.as_bytes()).unwrap();
    assert_has(&rest_of(under_way), &["200 OK"]);
}
