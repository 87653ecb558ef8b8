mod delegation;
mod ledger_property;
mod stepping;
mod stepping_property;
mod turns;
mod world;
