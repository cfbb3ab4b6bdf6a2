//! A fork neither shares nor disturbs its parent's hold on the store.

use fencepost::ErrorKind;

use crate::process::Process;
use crate::scratch::{Scratch, lasting};
use crate::sharing::assert_each_token_was_drawn_once;

#[test]
fn a_childs_exit_frees_nothing() {
    let store = Scratch::new();
    let parent = Process::on(&store);
    parent.number("claim job");
    assert_eq!(parent.ask("fork and-exit"), "done");
    assert_eq!(store.client().claim("job", lasting()).unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(parent.ask("validate"), "true");
}

#[test]
fn a_killed_parents_name_is_free_while_its_child_lives() {
    let store = Scratch::new();
    let mut parent = Process::on(&store);
    parent.number("claim job");
    assert_eq!(parent.ask("fork and-linger"), "forked");
    parent.kill();
    assert_eq!(store.client().claim("job", lasting()).unwrap().token(), 2);
}

#[test]
fn forking_while_threads_claim_draws_no_token_twice() {
    let store = Scratch::new();
    let parents = [(); 2].map(|()| Process::on(&store));
    parents.iter().for_each(|parent| parent.tell("draw-while forking"));
    let replies = parents.iter().flat_map(|parent| (0..41).map(|_| parent.hear_numbers()));
    assert_each_token_was_drawn_once(&store, replies.flatten().collect(), 800);
}
