//! Who leads, and how terms begin and end.

mod checks;
mod cronjobs;
mod curator;
mod handicaps;
mod latch;
mod listeners;
mod old_leaders;
mod pauses;
mod preferences;
mod probe_kinds;
mod probes;
mod readiness;
mod removal;
mod rollouts;
mod schedules;
mod selector;
mod step_down;
mod tokens;
