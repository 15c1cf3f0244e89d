//! The model, driven through JSON as an SDK would drive it.

mod account;
mod admin;
mod conservation;
mod fifo;
mod move_task;
mod originals;
mod standard;
mod wire;
mod wording;
