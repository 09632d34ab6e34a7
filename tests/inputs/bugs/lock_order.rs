// A transfer locks the payer's account and then the payee's, so two in opposite directions can wait
// for each other.
// finds: deadlock
use std::sync::Mutex;
use std::thread;

fn transfer(accounts: &[Mutex<i64>], from: usize, to: usize, amount: i64) {
    let (mut payer, mut payee);
    if cfg!(fixed) && to < from {
        payee = accounts[to].lock().unwrap();
        payer = accounts[from].lock().unwrap();
    } else {
        payer = accounts[from].lock().unwrap();
        payee = accounts[to].lock().unwrap();
    }
    *payer -= amount;
    *payee += amount;
}

fn main() {
    let accounts = [Mutex::new(100), Mutex::new(100)];
    thread::scope(|scope| {
        scope.spawn(|| transfer(&accounts, 0, 1, 30));
        scope.spawn(|| transfer(&accounts, 1, 0, 10));
    });
    assert_eq!(accounts.map(|account| account.into_inner().unwrap()), [80, 120]);
}
