use workflow_corpus::{Activity, Exit};

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "exit-order",
    summary: "Every exit of an activity can be taken.",
    explanation: "A run tries the decision branches, then the transitions, and takes the first that holds. One with neither a\n\
        condition nor `isDefault` always holds. If none does, it takes the first default.",
    checks: &[DEFAULTS, SHADOWED],
    run,
};

const DEFAULTS: Check = Check::warning(
    "two-default-exits",
    "an activity has two default exits that lead to different places",
    "keep `isDefault` on one, and give the other a condition",
);
const SHADOWED: Check = Check::warning(
    "shadowed-exit",
    "an exit that leads elsewhere is tried first, and always holds or has the same condition",
    "give the other exit a condition of its own, or `isDefault` if it is for when nothing else holds",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for activity in &context.activities {
        let exits = in_order(activity);
        for (index, exit) in exits.iter().enumerate() {
            let (at, to) = ((&*activity.file, exit.to.span), &exit.to.value);
            let earlier = &exits[..index];
            let rivals = if exit.is_default && !exit.is_gated() { &exits[..] } else { earlier };
            let first_default = earlier.iter().find(|other| other.is_default).filter(|_| exit.is_default);
            if let Some(first) = first_default.filter(|first| first.to.value != *to) {
                let message = format!("`{}` is already the default exit of `{}`", first.to.value, activity.id);
                report.add(&DEFAULTS, at, to, message);
            } else if let Some(rival) = rivals.iter().find(|rival| wins(rival, exit) && rival.to.value != *to) {
                let message = format!("no run takes this exit, since the one to `{}` is taken first", rival.to.value);
                report.add(&SHADOWED, at, to, message);
            }
        }
    }
}

fn in_order(activity: &Activity) -> Vec<Exit<'_>> {
    let mut exits: Vec<_> = activity.exits().into_iter().filter(|exit| exit.chosen.is_none()).collect();
    exits.rotate_left(activity.transitions.len());
    exits
}

/// Whether `rival`, if it is tried first, holds whenever `exit` would.
fn wins(rival: &Exit<'_>, exit: &Exit<'_>) -> bool {
    match rival.condition {
        _ if rival.unreadable.is_some() => false,
        None => !rival.is_default,
        same => same == exit.condition && !exit.is_default,
    }
}
