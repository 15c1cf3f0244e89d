//! Drills that would be easy to judge wrongly: each false pass beside the true one, and each cause
//! beside the one that it could be taken for.

mod causes;
mod consequences;
mod measures;
mod payloads;
mod programs;
mod proof;
mod services;
