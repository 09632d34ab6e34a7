use tally::Tally;

#[test]
fn adds_carelessly() {
    assert_eq!(Tally::twice(Tally::add_carelessly), 2);
}
