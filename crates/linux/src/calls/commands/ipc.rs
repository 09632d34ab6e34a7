//! The commands for futexes and System V objects.

use linux_raw_sys::errno::{EINVAL, ENOSYS};
use linux_raw_sys::general::*;

use crate::calls::Arg::{self, *};
use crate::calls::output::{fixed, out};
use crate::calls::{Commands, names};

const INHERITANCE: &str =
    "the recorder hands over the locks in private memory, by priority but lending none";

#[rustfmt::skip]
pub const FUTEX: Commands = Commands::closed(ENOSYS, &[
    row!(FUTEX_WAIT, Int, Timeout).waits(),
    row!(FUTEX_WAKE, Int),
    row!(FUTEX_WAIT_BITSET, Int, Timeout, Address, Hex).waits(),
    row!(FUTEX_WAKE_BITSET, Int, Address, Address, Hex),
    row!(FUTEX_REQUEUE, Int, Int, Address),
    row!(FUTEX_CMP_REQUEUE, Int, Int, Address, Int),
    row!(FUTEX_WAKE_OP, Int, Int, out::<u32>().always(), Hex),
    row!(FUTEX_FD, Int).absent(),
    row!(FUTEX_LOCK_PI, Int, Timeout).waits().emulated(INHERITANCE),
    row!(FUTEX_LOCK_PI2, Int, Timeout).waits().emulated(INHERITANCE),
    row!(FUTEX_TRYLOCK_PI).emulated(INHERITANCE),
    row!(FUTEX_UNLOCK_PI).emulated(INHERITANCE),
    row!(FUTEX_WAIT_REQUEUE_PI, Int, Timeout, Address).waits().emulated(INHERITANCE),
    row!(FUTEX_CMP_REQUEUE_PI, Int, Int, Address, Int).emulated(INHERITANCE),
]).with_flags(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME, &names::FUTEX);

const IPC_RMID: u32 = 0;
const IPC_SET: u32 = 1;
const IPC_STAT: u32 = 2;
const IPC_INFO: u32 = 3;

const SHMID_DS: Arg = fixed(112);

#[rustfmt::skip]
pub const SHMCTL: Commands = Commands::closed(EINVAL, &[
    row!(IPC_RMID),
    row!(IPC_SET, Address),
    row!(IPC_STAT, SHMID_DS),
    row!(IPC_INFO, fixed(72)),
    row!(SHM_LOCK = 11),
    row!(SHM_UNLOCK = 12),
    row!(SHM_STAT = 13, SHMID_DS),
    row!(SHM_INFO = 14, fixed(48)),
    row!(SHM_STAT_ANY = 15, SHMID_DS),
]);

const SEMID_DS: Arg = fixed(104);
const SEMINFO: Arg = fixed(40);
/// Only the kernel knows how many there are, so this is all that `semop` can number.
const ALL_SEMAPHORES: Arg = out::<[u16; 1 << 16]>();

#[rustfmt::skip]
pub const SEMCTL: Commands = Commands::closed(EINVAL, &[
    row!(IPC_RMID),
    row!(IPC_SET, Address),
    row!(IPC_STAT, SEMID_DS),
    row!(IPC_INFO, SEMINFO),
    row!(GETPID = 11),
    row!(GETVAL = 12),
    row!(GETALL = 13, ALL_SEMAPHORES),
    row!(GETNCNT = 14),
    row!(GETZCNT = 15),
    row!(SETVAL = 16, Int),
    row!(SETALL = 17, Address),
    row!(SEM_STAT = 18, SEMID_DS),
    row!(SEM_INFO = 19, SEMINFO),
    row!(SEM_STAT_ANY = 20, SEMID_DS),
]);

const MSQID_DS: Arg = fixed(120);
const MSGINFO: Arg = fixed(32);

#[rustfmt::skip]
pub const MSGCTL: Commands = Commands::closed(EINVAL, &[
    row!(IPC_RMID),
    row!(IPC_SET, Address),
    row!(IPC_STAT, MSQID_DS),
    row!(IPC_INFO, MSGINFO),
    row!(MSG_STAT = 11, MSQID_DS),
    row!(MSG_INFO = 12, MSGINFO),
    row!(MSG_STAT_ANY = 13, MSQID_DS),
]);
