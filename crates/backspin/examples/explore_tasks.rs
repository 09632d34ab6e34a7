//! Two tasks withdraw from one account, on tokio's threads and under parking_lot's lock, and an
//! hour passes. With the argument `careless` they let go of the lock between looking and taking.

use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

async fn withdraw(account: Arc<Mutex<i32>>, is_careless: bool) {
    if is_careless {
        let has_enough = *account.lock() >= 70;
        if has_enough {
            *account.lock() -= 70;
        }
    } else {
        let mut balance = account.lock();
        if *balance >= 70 {
            *balance -= 70;
        }
    }
}

#[tokio::main]
async fn main() {
    let is_careless = std::env::args().any(|arg| arg == "careless");
    let account = Arc::new(Mutex::new(100));
    let tasks = [(); 2].map(|()| tokio::spawn(withdraw(Arc::clone(&account), is_careless)));
    for task in tasks {
        task.await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert_eq!(*account.lock(), 30);
}
