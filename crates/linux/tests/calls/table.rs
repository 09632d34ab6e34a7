//! The shape of the table.

use std::collections::HashSet;

use backspin_linux::calls::{Arg, Call, SUBJECTS, errno_name, errno_text, lookup};
use linux_raw_sys::general::{__NR_pidfd_send_signal, __NR_read, __NR_renameat};

/// The last numbers of the two ranges, as of Linux 7.0.
const UPROBE: u32 = 336;
const RSEQ_SLICE_YIELD: u32 = 471;

/// Rows are named after the constants that number them, so the names follow from the numbers.
#[test]
fn every_number_of_the_abi_has_one_row_and_no_other_has() {
    let assigned = (0..=UPROBE).chain(__NR_pidfd_send_signal..=RSEQ_SLICE_YIELD);
    let assigned: Vec<_> = assigned.map(u64::from).collect();
    let rows = (0..2048).filter_map(lookup).map(|call| u64::from(call.number));
    assert_eq!(rows.collect::<Vec<_>>(), assigned);
    assert_eq!(SUBJECTS.iter().map(|subject| subject.calls.len()).sum::<usize>(), assigned.len());
    assert!(lookup(u64::MAX).is_none() && lookup(1 << 30).is_none());
    assert_eq!(lookup(__NR_read.into()).unwrap().name, "read");
}

#[test]
fn commands_are_distinct_and_fit_the_arguments_left_to_them() {
    fn check(row: &Call, room: usize) {
        assert!(row.args.len() <= room, "{} has too many arguments", row.name);
        let varying = row.args.iter().skip_while(|arg| !matches!(arg, Arg::Varies));
        assert!(varying.clone().all(|arg| matches!(arg, Arg::Varies)), "{}", row.name);
        for arg in row.args {
            let Arg::Command(commands) = arg else { continue };
            let mut seen = HashSet::new();
            for command in commands.rows {
                assert!(seen.insert(command.number), "{} repeats a number", command.name);
                assert_eq!(commands.select(command.number.into()).name, command.name);
                check(command, varying.clone().count());
            }
            check(&commands.otherwise, varying.clone().count());
        }
    }
    SUBJECTS.iter().flat_map(|subject| subject.calls).for_each(|call| check(call, 6));
}

#[test]
fn text_arguments_are_listed() {
    assert_eq!(lookup(__NR_renameat.into()).unwrap().text_args().collect::<Vec<_>>(), [1, 3]);
}

#[test]
fn errors_have_names_and_texts() {
    assert_eq!(errno_name(11), Some("EAGAIN"));
    assert_eq!(errno_text(2), Some("No such file or directory"));
    let nameless: Vec<_> = (0..=134).filter(|&errno| errno_name(errno).is_none()).collect();
    assert_eq!(nameless, [0, 41, 58, 134]);
}
