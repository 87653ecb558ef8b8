mod canonical;
mod folder;
mod journal;
mod key;
mod layout;
mod legacy;
mod sealed_session;
mod support;
