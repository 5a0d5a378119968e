//! Loop devices and mount namespaces.
