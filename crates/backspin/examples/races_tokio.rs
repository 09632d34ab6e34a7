//! A correct program on tokio's tasks, channels, locks, timers and sockets, for `races` to pass.

use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, RwLock, broadcast, mpsc, oneshot, watch};
use tokio::task::{self, JoinSet};

async fn sockets() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                let (mut reader, mut writer) = stream.split();
                tokio::io::copy(&mut reader, &mut writer).await
            });
        }
    });
    let client = |id| async move {
        let mut stream = TcpStream::connect(address).await.unwrap();
        for _ in 0..5 {
            stream.write_u64(id).await.unwrap();
            assert_eq!(stream.read_u64().await.unwrap(), id);
        }
    };
    (0..12).map(client).collect::<JoinSet<_>>().join_all().await;
    server.abort();
}

async fn channels() {
    let (requests, mut queue) = mpsc::channel::<(String, oneshot::Sender<String>)>(4);
    let (news, _) = broadcast::channel(8);
    let (latest, watched) = watch::channel(String::new());
    let shared = Arc::new((Mutex::new(Vec::new()), RwLock::new(0)));
    let mut tasks = JoinSet::new();
    for id in 0..40 {
        let (requests, shared, watched) = (requests.clone(), Arc::clone(&shared), watched.clone());
        let mut news = news.subscribe();
        tasks.spawn(async move {
            for round in 0..4 {
                let (reply, answer) = oneshot::channel();
                requests.send((format!("{id} {round}"), reply)).await.unwrap();
                let mut answers = shared.0.lock().await;
                answers.push(answer.await.unwrap());
                drop(answers);
                let heard = news.recv().await.map_or(0, |it: String| it.len());
                let seen = watched.borrow().len();
                *shared.1.write().await += heard + seen;
                tokio::time::sleep(Duration::from_micros(id * 30)).await;
                task::yield_now().await;
            }
            task::spawn_blocking(move || vec![id; 10]).await.unwrap()
        });
    }
    drop(requests);
    tokio::spawn(async move {
        while let Some((text, reply)) = queue.recv().await {
            latest.send_replace(text.clone());
            drop(news.send(text.clone()));
            reply.send(text).unwrap();
        }
    });
    assert_eq!(tasks.join_all().await.concat().len(), 400);
    assert_eq!(shared.0.lock().await.len(), 160);
}

#[tokio::main(worker_threads = 4)]
async fn main() {
    tokio::join!(sockets(), channels());
}
