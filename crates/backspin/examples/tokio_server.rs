//! `tokio_server PORT`: something to record. It answers a line on each connection with the number
//! of that visit, until SIGTERM.

use std::io;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};

static VISITS: AtomicU32 = AtomicU32::new(0);

async fn answer(mut client: TcpStream) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&mut client).read_line(&mut line).await?;
    tokio::time::sleep(Duration::from_millis(1)).await;
    let visit = tokio::task::spawn_blocking(|| VISITS.fetch_add(1, Ordering::Relaxed) + 1).await?;
    println!("visit {visit} on {:?}", std::thread::current().id());
    client.write_all(format!("{visit} {line}").as_bytes()).await
}

#[tokio::main(worker_threads = 4)]
async fn main() -> io::Result<()> {
    let port = std::env::args().nth(1).and_then(|port| port.parse().ok()).expect("a port");
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    loop {
        tokio::select! {
            accepted = listener.accept() => tokio::spawn(answer(accepted?.0)),
            _ = terminate.recv() => return Ok(()),
        };
    }
}
