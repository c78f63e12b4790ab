//! Sandboxes that break honest work.
