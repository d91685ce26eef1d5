//! The five fields of a cron expression, read as a CronJob reads them.

use jiff::{
    ToSpan,
    civil::{Date, DateTime},
};

/// The longest gap between two leap days, with a margin.
const MOST_DAYS: usize = 9 * 366;

struct Field {
    name: &'static str,
    first: u64,
    last: u64,
    /// The names of the values, from the first on.
    names: &'static [&'static str],
    advice: &'static str,
}

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const MINUTE: Field = Field { name: "minute", first: 0, last: 59, names: &[], advice: "0 to 59" };
const HOUR: Field = Field { name: "hour", first: 0, last: 23, names: &[], advice: "0 to 23" };
const DAY: Field = Field { name: "day of the month", first: 1, last: 31, names: &[], advice: "1 to 31" };
const MONTH: Field = Field { name: "month", first: 1, last: 12, names: &MONTHS, advice: "1 to 12 or JAN to DEC" };
const WEEKDAY: Field =
    Field { name: "day of the week", first: 0, last: 6, names: &WEEKDAYS, advice: "0 to 6 or SUN to SAT" };

#[derive(Clone, Copy, Debug)]
pub struct Cron {
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
}

#[derive(Clone, Copy, Debug, Default)]
struct Values {
    bits: u64,
    /// The field has a `*` or a `?`, with no step or with a step of 1.
    is_open: bool,
}

impl Values {
    fn has(self, value: i8) -> bool {
        self.bits & (1 << value) != 0
    }
}

impl Cron {
    /// The error names the field that is wrong.
    pub fn parse([minutes, hours, days, months, weekdays]: [&str; 5]) -> Result<Self, String> {
        Ok(Self {
            minutes: MINUTE.parse(minutes)?,
            hours: HOUR.parse(hours)?,
            days: DAY.parse(days)?,
            months: MONTH.parse(months)?,
            weekdays: WEEKDAY.parse(weekdays)?,
        })
    }

    /// The first matching minute after this time. `None` if there is never one.
    pub fn after(&self, time: DateTime) -> Option<DateTime> {
        let times_on = |date: Date| {
            let minutes =
                move |hour: i8| (0..60).filter(|it| self.minutes.has(*it)).map(move |it| date.at(hour, it, 0, 0));
            (0..24).filter(|hour| self.hours.has(*hour)).flat_map(minutes)
        };
        let dates = time.date().series(1.day()).take(MOST_DAYS).filter(|date| self.has_date(*date));
        dates.flat_map(times_on).find(|next| *next > time)
    }

    /// If both kinds of day are restricted, either will do.
    fn has_date(&self, date: Date) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        let needs_both = self.days.is_open || self.weekdays.is_open;
        self.months.has(date.month()) && if needs_both { day && weekday } else { day || weekday }
    }
}

impl Field {
    fn parse(&self, text: &str) -> Result<Values, String> {
        let mut all = Values::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let values = self.parse_item(item).ok_or_else(|| {
                format!("the {} is \"{text}\"; write {}, and any range from low to high", self.name, self.advice)
            })?;
            all = Values { bits: all.bits | values.bits, is_open: all.is_open || values.is_open };
        }
        Ok(all)
    }

    fn parse_item(&self, item: &str) -> Option<Values> {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(step.parse::<usize>().ok().filter(|step| *step > 0)?)),
            None => (item, None),
        };
        let (low, high) = range.split_once('-').map_or((range, None), |(low, high)| (low, Some(high)));
        let is_star = matches!(low, "*" | "?");
        let (low, high) = match high {
            _ if is_star => (self.first, self.last),
            Some(high) => (self.value(low)?, self.value(high)?),
            None => (self.value(low)?, if step.is_some() { self.last } else { self.value(low)? }),
        };
        // Beyond a CronJob's syntax, Sunday may also be 7, and may end a range.
        let is_weekday = self.names == WEEKDAYS;
        let high = if is_weekday && high == 0 && low > 0 { 7 } else { high };
        (self.first <= low && low <= high && high <= self.last + u64::from(is_weekday)).then_some(())?;
        let values = (low..=high).step_by(step.unwrap_or(1)).map(|value| if is_weekday { value % 7 } else { value });
        Some(Values {
            bits: values.fold(0, |bits, value| bits | 1 << value),
            is_open: is_star && step.unwrap_or(1) == 1,
        })
    }

    fn value(&self, text: &str) -> Option<u64> {
        let named = (self.first..).zip(self.names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map(|(value, _)| value).or_else(|| text.parse().ok())
    }
}
