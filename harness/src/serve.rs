//! Runs an agent's tool calls on the tiers of a `sandrill.yaml`, with warm pools, a bounded queue and an audit log.
//!
//! This is what `sandrill serve` offers over MCP. It runs on tokio. Its structs and enums may gain members.
//!
//! ```standalone_crate
//! use sandrill::serve::{Ending, Options, Request, Toolbox};
//!
//! const TOOLS: &str = "
//! tools:
//!   shout:
//!     arguments: { properties: { text: { type: string } }, required: [text] }
//!     command: [tr, a-z, A-Z]
//!     stdin: '{text}'
//! ";
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     sandrill::init();
//!     let folder = tempfile::tempdir()?;
//!     let config = folder.path().join("sandrill.yaml");
//!     std::fs::write(&config, TOOLS)?;
//!
//!     tokio::runtime::Runtime::new()?.block_on(async {
//!         let toolbox = Toolbox::open(Options::new(config)).await?;
//!         let request = Request::new("shout", serde_json::json!({ "text": "$(hello)" }));
//!         let reply = toolbox.client().call(request).await;
//!         assert_eq!((reply.ending, &*reply.stdout), (Ending::Exited, "$(HELLO)"));
//!         Ok(toolbox.close().await?)
//!     })
//! }
//! ```

#[doc(inline)]
pub use sandrill_serve::toolbox::{
    Client, Ending, Error, Fallback, Options, Refusal, Reply, Request, SessionState, Tool, Toolbox,
};
