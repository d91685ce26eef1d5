//! Seeded schedules over the whole syntax, judged by the lab's API server and its CronJob controller.

#[path = "../../../src/api/resource/cron.rs"]
mod cron;
#[path = "../../../src/api/resource/schedule.rs"]
mod schedule;

use fastrand::Rng;
use futures::{StreamExt, stream};
use k8s_openapi::{
    api::batch::v1::{CronJob, Job},
    jiff::{SignedDuration, Timestamp},
};
use kube::{
    Api, ResourceExt,
    api::{Patch, PostParams},
};

use self::schedule::Schedule;
use crate::support::{fixtures::*, *};

const ZONES: [&str; 5] = ["UTC", "Europe/Berlin", "America/St_Johns", "Asia/Kathmandu", "Australia/Sydney"];
const MONTHS: &str = "jan FEB Mar apr may jun jul aug sep oct nov dec";

fn field(random: &mut Rng, first: usize, last: usize, names: &str) -> String {
    let item = |random: &mut Rng| {
        let low = random.usize(first..=last);
        let [low, high] =
            [low, random.usize(low..=last)].map(|value| match names.split_whitespace().nth(value - first) {
                Some(name) if random.bool() => name.to_owned(),
                _ => format!("{}{value}", random.choice(["", "", "", "0", "+"]).unwrap()),
            });
        let range =
            random.choice(["*".to_owned(), "?".to_owned(), low.clone(), low.clone(), format!("{low}-{high}")]).unwrap();
        let steps = [String::new(), String::new(), "/1".to_owned(), format!("/{}", random.usize(2..last + 9))];
        range + &random.choice(steps).unwrap()
    };
    Vec::from_iter((0..random.choice([1, 1, 1, 2, 3]).unwrap()).map(|_| item(random))).join(",")
}

fn expression(random: &mut Rng) -> String {
    match random.u8(..12) {
        0 => format!(
            "@{}",
            random.choice(["yearly", "annually", "monthly", "weekly", "daily", "midnight", "hourly"]).unwrap()
        ),
        1 => format!(
            "@every {}h{}",
            random.choice(["1", "0.5", "48", "7."]).unwrap(),
            random.choice(["", "30m", "1500ms"]).unwrap()
        ),
        _ => {
            let fields =
                [(0, 59, ""), (0, 23, ""), (1, 31, ""), (1, 12, MONTHS), (0, 6, "SUN mon Tue wed thu fri sat")];
            fields
                .map(|(first, last, names)| field(random, first, last, names))
                .join(random.choice([" ", " ", " \t"]).unwrap())
        }
    }
}

/// Changes one character, which often makes a mistake and sometimes an odd form that a CronJob accepts.
fn mistype(random: &mut Rng, mut text: String) -> String {
    let at = random.usize(..text.len());
    let typed = random.choice(["", ",", "-", "/", "*", "?", "0", "9", " ", "L", "#", "@", ".", "s"]).unwrap();
    text.replace_range(at..at + usize::from(random.bool()), typed);
    text
}

fn cronjob(name: &str, expression: &str, zone: &str) -> CronJob {
    let job =
        json!({"spec": {"suspend": true, "template": with(template(0), json!({"spec": {"restartPolicy": "Never"}}))}});
    let spec = json!({"schedule": expression, "timeZone": zone, "suspend": true, "jobTemplate": job});
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
}

async fn accept_what_a_cronjob_accepts(w: &World, random: &mut Rng, count: usize) {
    let (cronjobs, dry_run) =
        (Api::namespaced(w.client.clone(), &w.namespace), PostParams { dry_run: true, field_manager: None });
    let mut refused = 0;
    for _ in 0..count {
        let text = expression(random);
        let text = mistype(random, text);
        let (theirs, ours) =
            (cronjobs.create(&dry_run, &cronjob("it", &text, "UTC")).await, Schedule::new(&text, None));
        refused += usize::from(theirs.is_err());
        // We also take spaces around a shorthand, and ranges that end on Sunday.
        let is_extension =
            text.starts_with([' ', '@']) || text.split_whitespace().nth(4).is_some_and(|it| it.contains(['-', '7']));
        assert!(
            theirs.is_ok() == ours.is_ok() || (ours.is_ok() && is_extension),
            "{text:?}: {ours:?}, {:?}",
            theirs.err()
        );
    }
    assert!((count / 10..count * 9 / 10).contains(&refused), "{refused}");
}

/// The last two times of the schedule that have passed.
fn last_two(schedule: &Schedule, now: Timestamp) -> Option<[Timestamp; 2]> {
    (0..18).find_map(|doublings| {
        let from = now - SignedDuration::from_mins(30 << doublings);
        let times = std::iter::successors(schedule.after(from, from), |time| schedule.after(*time, from));
        Vec::from_iter(times.take_while(|time| *time <= now)).last_chunk().copied()
    })
}

/// Tells each CronJob that it last ran at our last time but one. The controller then makes a Job for its own last time.
async fn run_when_a_cronjob_runs(w: &World, random: &mut Rng, count: usize) {
    let (cronjobs, jobs) =
        (Api::namespaced(w.client.clone(), &w.namespace), Api::<Job>::namespaced(w.client.clone(), &w.namespace));
    let generated = Vec::from_iter((0..count).map(|_| (expression(random), random.choice(ZONES).unwrap())));
    let cases = [("0 2 */1 * MON".to_owned(), "UTC"), ("@every 48h".to_owned(), "UTC")].into_iter().chain(generated);
    let compare = async |(index, (text, zone)): (usize, (String, &str))| {
        let (name, schedule) = (format!("case-{index}"), Schedule::new(&text, Some(zone)).unwrap());
        cronjobs.create(&PostParams::default(), &cronjob(&name, &text, zone)).await.unwrap();
        let Some([before, ours]) = last_two(&schedule, Timestamp::now() - SignedDuration::from_secs(1)) else {
            return 0;
        };
        let status = Patch::Merge(json!({"status": {"lastScheduleTime": before}}));
        cronjobs.patch_status(&name, &Default::default(), &status).await.unwrap();
        cronjobs.patch(&name, &Default::default(), &Patch::Merge(json!({"spec": {"suspend": false}}))).await.unwrap();
        let theirs = eventually(&format!("{text:?} in {zone} has run for {ours}"), async || {
            let all = jobs.list(&Default::default()).await.unwrap();
            let own = all.iter().filter(|job| job.owner_references()[0].name == name);
            let times = own.map(|job| {
                job.annotations()["batch.kubernetes.io/cronjob-scheduled-timestamp"].parse::<Timestamp>().unwrap()
            });
            times.min().ok_or(String::new())
        })
        .await;
        cronjobs.delete(&name, &kube::api::DeleteParams::background()).await.unwrap();
        // One more time may have come meanwhile.
        assert!(
            theirs == ours || Some(theirs) == schedule.after(ours, before),
            "{text:?} in {zone}: {theirs}, not {ours}"
        );
        1
    };
    let compared: Vec<usize> = stream::iter(cases.enumerate()).map(compare).buffer_unordered(4).collect().await;
    assert!(compared.iter().sum::<usize>() > count * 3 / 4);
}

async fn compare(seed: u64, count: usize) {
    scenario(&format!("cron-{seed}"), async |w| {
        let mut random = Rng::with_seed(seed);
        accept_what_a_cronjob_accepts(w, &mut random, 10 * count).await;
        run_when_a_cronjob_runs(w, &mut random, count).await;
    })
    .await;
}

#[tokio::test]
async fn schedules_mean_what_they_mean_in_a_cronjob() {
    compare(1, 30).await;
}

#[tokio::test]
async fn slow_many_more_schedules_mean_what_they_mean_in_a_cronjob() {
    compare(2, 500).await;
}
