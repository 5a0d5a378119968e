//! Wrong usage, told apart from a run that failed.

/// The request itself is wrong, so trying again as is cannot work. Exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(pub String);

/// Returns early with a [`UsageError`], formatted like `anyhow::bail!`.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::results::UsageError(format!($($message)*)).into())
    };
}
pub(crate) use refuse;
