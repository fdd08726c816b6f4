//! A plan as the `PromotionPlan` objects that hold it, and back.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};

use crate::api::{
    plan::PlanRecord,
    promotion_plan::{MAX_PLAN_BYTES, PromotionPlan, PromotionPlanSpec},
    text::sha256_hex,
};

/// Encoded, a part stays well below etcd's limit of 1.5 MiB. A multiple of three, so that parts join without padding.
const PART_BYTES: usize = 384 << 10;
/// A plan grows after it has passed [`MAX_PLAN_BYTES`]: by its evidence, and by the earlier moves that it continues.
const MAX_PACKED_BYTES: usize = 4 * MAX_PLAN_BYTES;

/// A whole plan on its way to the API server. Its name follows from its content, so no part is ever rewritten.
pub(crate) struct PackedPlan {
    pub name: String,
    promotion: String,
    json: Vec<u8>,
}

fn content_hash(json: &[u8]) -> String {
    sha256_hex(json)[..16].to_owned()
}

pub(crate) fn part_name(stored_in: &str, index: usize) -> String {
    format!("{stored_in}-{index}")
}

impl PackedPlan {
    /// `None` if it could not be read back.
    pub fn of(promotion: &str, plan: &PlanRecord) -> Option<Self> {
        let json = serde_json::to_vec(plan)
            .ok()
            .filter(|json| json.len() <= MAX_PACKED_BYTES)?;
        Some(Self {
            name: format!("{promotion}-{}", content_hash(&json)),
            promotion: promotion.to_owned(),
            json,
        })
    }

    pub fn parts(&self) -> io::Result<Vec<PromotionPlan>> {
        let mut compressed = Vec::new();
        GzEncoder::new(self.json.as_slice(), Compression::default())
            .read_to_end(&mut compressed)?;
        let chunks = compressed.chunks(PART_BYTES);
        let parts = u32::try_from(chunks.len()).map_err(io::Error::other)?;
        let part = |(index, chunk): (usize, &[u8])| {
            let spec = PromotionPlanSpec {
                promotion: self.promotion.clone(),
                parts,
                data: BASE64_STANDARD.encode(chunk),
            };
            PromotionPlan::new(&part_name(&self.name, index), spec)
        };
        Ok(chunks.enumerate().map(part).collect())
    }
}

/// The plan that was stored under the name `stored_in`.
pub(crate) fn unpack(stored_in: &str, parts: &[PromotionPlan]) -> io::Result<PlanRecord> {
    let encoded: String = parts.iter().map(|part| part.spec.data.as_str()).collect();
    let compressed = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
    let mut json = Vec::new();
    GzDecoder::new(compressed.as_slice())
        .take(MAX_PACKED_BYTES as u64)
        .read_to_end(&mut json)?;
    if !stored_in.ends_with(&content_hash(&json)) {
        return Err(io::Error::other("its content is not what was stored"));
    }
    Ok(serde_json::from_slice(&json)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hashes do not compress, so this one needs several parts.
    fn noisy(resources: usize) -> PlanRecord {
        let print = |index: usize| (format!("db-{index}"), sha256_hex(index.to_string()));
        PlanRecord {
            fingerprints: (0..resources).map(print).collect(),
            ..PlanRecord::default()
        }
    }

    #[test]
    fn a_plan_comes_back_whole_from_any_number_of_parts() {
        for (resources, count) in [(0, 1), (100, 1), (12_000, 2)] {
            let plan = noisy(resources);
            let packed = PackedPlan::of("run-a", &plan).unwrap();
            let parts = packed.parts().unwrap();
            assert_eq!(parts.len(), count);
            assert_eq!(unpack(&packed.name, &parts).unwrap(), plan);
            assert!(unpack(&packed.name, &parts[..count - 1]).is_err());
        }
    }

    #[test]
    fn another_plans_parts_are_refused() {
        let [ours, theirs] = [1, 2].map(|count| PackedPlan::of("run-a", &noisy(count)).unwrap());
        let error = unpack(&ours.name, &theirs.parts().unwrap()).unwrap_err();
        assert_eq!(error.to_string(), "its content is not what was stored");
    }
}
