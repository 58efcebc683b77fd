//! The gateway on stdio, where all requests are one agent's.

use std::io::{self, Write, stdout};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hallmark_span::Id;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::exchange::{Exchange, UnderWay};
use super::message::{self, Object, Outgoing, response};
use super::methods::Agent;
use super::stdin::Lines;
use super::{Gateway, revisions};
use crate::guard::allowance::Pool;
use crate::guard::intake::{self, AnonymousErrors, Item, Message};

/// Lines that are being served. The next is not read until one has its answer.
const UNDER_WAY: u32 = 256;

/// How long the calls under way get once the input has ended.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Connection {
    gateway: Arc<Gateway>,
    agent: Agent,
    under_way: UnderWay,
}

/// Serves until stdin ends.
pub async fn serve(gateway: Arc<Gateway>, node: Id) -> io::Result<()> {
    let agent = Agent { node, allowance: Pool::on_stdio().allowance() };
    let connection = Connection { gateway, agent, under_way: UnderWay::default() };
    let (room, mut agreed, mut errors) =
        (Arc::new(Semaphore::new(UNDER_WAY as usize)), None, AnonymousErrors::default());
    let mut lines = Lines::new();
    while let Some(line) = lines.next().await? {
        if let Some(wait) = connection.agent.allowance.wait() {
            sleep(wait).await;
        }
        let intake::Intake { items, is_batch } = intake::sort(line, agreed == Some("2025-03-26"));
        let (mut answers, mut served) = (Vec::new(), Vec::new());
        for item in items {
            match item {
                Item::Notification(notification) => connection.under_way.notify("", &notification),
                Item::Error(error) if errors.may_send(&error) => {
                    let member = |name: &str| error.get(name).cloned().unwrap_or_default();
                    answers.push(response(member("id"), Err(Object::of(&member("error")))));
                }
                Item::Error(_) => {}
                Item::Request(request) => {
                    errors = AnonymousErrors::default();
                    match revisions::of(&request.value, agreed) {
                        Ok(revision) => {
                            if request
                                .value
                                .get("method")
                                .is_some_and(|method| method == "initialize")
                            {
                                agreed = Some(revision);
                            }
                            served.push(connection.clone().answer(revision, request));
                        }
                        Err(error) => answers.push(response(
                            request.value.get("id").cloned().unwrap_or_default(),
                            Err(error),
                        )),
                    }
                }
            }
        }
        let place = room.clone().acquire_owned().await;
        tokio::spawn(async move {
            answers.extend(join_all(served).await.into_iter().flatten());
            match answers.as_slice() {
                [_, ..] if is_batch => write(&answers),
                answers => answers.iter().for_each(write),
            }
            drop(place);
        });
    }
    timeout(GRACE, room.acquire_many(UNDER_WAY)).await.ok();
    Ok(())
}

impl Connection {
    /// It can be cancelled from this moment on, and its future writes any progress.
    fn answer(
        self,
        revision: &'static str,
        request: Message,
    ) -> impl Future<Output = Option<Outgoing>> {
        let cancellable = self.under_way.enter("", &request.value);
        async move {
            let mut exchange = Exchange::begin(
                &self.gateway,
                &self.agent,
                revision,
                request,
                Arc::default(),
                cancellable,
            )
            .await;
            loop {
                match exchange.next().await? {
                    answer if answer.id.is_some() => return Some(answer),
                    progress => write(&progress),
                }
            }
        }
    }
}

/// A client that has stopped reading ends its input too.
fn write(message: &impl Serialize) {
    stdout().write_all(&message::line(message)).ok();
}
