pub fn total(prices: &[u32]) -> u32 {
    prices.iter().skip(1).sum()
}

#[test]
#[should_panic]
fn a_panic_that_is_expected() {
    panic!("on purpose");
}

#[test]
fn the_total_counts_every_price() {
    let prices = vec![3, 4, 5];
    assert_eq!(total(&prices), 12); // fails
}
