//! Loop devices, namespaces and credentials.

pub mod credentials;
pub mod loop_device;
pub mod namespace;
