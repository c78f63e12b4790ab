//! Spends the byte budget. It is counted on the sockets to the outside, so headers and framing count too.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use sandrill_api::EventKind;
use sandrill_policy::Endpoint;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::gate::{Failure, Gate, Refusal};
use crate::event_queue::lock;

/// A connection to the outside, which fails at its first byte past the budget.
pub(super) struct Metered {
    stream: TcpStream,
    gate: Arc<Gate>,
    subject: String,
    is_cut: bool,
}

impl Metered {
    pub async fn open(gate: &Arc<Gate>, endpoint: &Endpoint) -> Result<Self, Failure> {
        Ok(Self {
            stream: gate.open(endpoint).await?,
            gate: gate.clone(),
            subject: endpoint.to_string(),
            is_cut: false,
        })
    }

    fn cut(&mut self) -> io::Error {
        let rule = Refusal::Budget.rule();
        if !std::mem::replace(&mut self.is_cut, true) {
            self.gate.tell(EventKind::Cut, rule, &self.subject);
        }
        io::Error::new(io::ErrorKind::QuotaExceeded, rule)
    }
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.is_cut {
            return Poll::Ready(Err(self.cut()));
        }
        // Read first, since a stream that ends exactly at the budget is whole.
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let read = buffer.filled().len() - before;
        let granted = self.gate.budget.take(read);
        buffer.set_filled(before + granted);
        self.gate.launcher.carried(granted);
        if granted < read {
            let error = self.cut();
            if granted == 0 {
                return Poll::Ready(Err(error));
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        // Held across a write that never blocks, so that two connections cannot spend the same bytes.
        let mut left = lock(&this.gate.budget.0);
        if *left == 0 && !bytes.is_empty() {
            drop(left);
            return Poll::Ready(Err(this.cut()));
        }
        let written = ready!(Pin::new(&mut this.stream).poll_write(context, &bytes[..bytes.len().min(*left)]))?;
        *left -= written;
        this.gate.launcher.carried(written);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
