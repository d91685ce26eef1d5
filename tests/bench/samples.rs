//! What the trials measure, by name.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::load::Trace;

#[derive(Default, Serialize, Deserialize)]
pub struct Samples {
    /// Times are in seconds, and sizes in bytes.
    series: BTreeMap<String, Vec<f64>>,
    /// The requests around the median handover of each kind.
    pub traces: Vec<(String, Trace)>,
}

/// The samples of one measurement, in ascending order. A series is never empty.
pub struct Series(Vec<f64>);

impl Samples {
    pub fn add(&mut self, name: &str, value: f64) {
        self.series.entry(name.to_owned()).or_default().push(value);
    }

    pub fn add_time(&mut self, name: &str, time: Duration) {
        self.add(name, time.as_secs_f64());
    }

    pub fn add_count(&mut self, name: &str, count: usize) {
        self.add(name, count as f64);
    }

    pub fn merge(&mut self, other: Self) {
        for (name, values) in other.series {
            self.series.entry(name).or_default().extend(values);
        }
        self.traces.extend(other.traces);
    }

    pub fn get(&self, name: &str) -> Option<Series> {
        let mut values = self.series.get(name)?.clone();
        values.sort_by(f64::total_cmp);
        Some(Series(values))
    }
}

impl Series {
    pub fn runs(&self) -> usize {
        self.0.len()
    }

    pub fn median(&self) -> f64 {
        self.0[(self.runs() - 1) / 2].midpoint(self.0[self.runs() / 2])
    }

    /// Returns a percentile by nearest rank. With fewer than 20 samples, the 95th percentile is therefore the largest
    /// sample.
    pub fn p95(&self) -> f64 {
        self.0[(self.runs() * 95).div_ceil(100) - 1]
    }

    pub fn min(&self) -> f64 {
        self.0[0]
    }

    pub fn max(&self) -> f64 {
        self.0[self.runs() - 1]
    }
}
