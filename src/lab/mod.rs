//! Throwaway filesystems, slow disks and slow servers.
