//! Stata's sets of value labels, which follow the rows. The crate would reserve whatever length one declares.

use std::collections::HashMap;
use std::io::Read;

use dta::stata::dta::release::Release;

use crate::formats::stat::LabelBudget;
use crate::formats::stat::bytes::{Order, damaged, io_error, read_vec, slice};
use crate::formats::stat::carry::{STATA_MISSING, stata_code};
use crate::formats::stat::text::Decoder;
use crate::host::Result;
use crate::sql::codebook::tag_code;

pub type Sets = HashMap<String, Vec<(String, String)>>;

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

pub fn code(value: i32) -> String {
    if value > STATA_MISSING { tag_code(b'A' + (value - STATA_MISSING - 1) as u8) } else { value.to_string() }
}

/// For release 108 and later. `input` stands at the section.
pub fn read(input: &mut impl Read, release: Release, order: Order, decoder: Decoder) -> Result<Sets> {
    let name_bytes = match release {
        _ if release < Release::V110 => 9,
        _ if release < Release::V118 => 33,
        _ => 129,
    };
    let (is_tagged, mut sets, mut bytes) = (release.is_xml_like(), Sets::new(), 0);
    if is_tagged && read_vec(input, 14)? != b"<value_labels>" {
        return Err(damaged("its value labels are not where its map says"));
    }
    while !is_tagged || read_vec(input, 5)? == b"<lbl>" {
        let mut length = Vec::new();
        if input.take(4).read_to_end(&mut length).map_err(io_error)? == 0 {
            break;
        }
        let (length, name) = (order.at(&length, 0, 4)?, read_vec(input, name_bytes + 3)?);
        bytes += length;
        LabelBudget::check(0, bytes)?;
        let table = read_vec(input, length as u64)?;
        let (count, mut labels, mut texts) = (order.at(&table, 0, 4)?, Vec::new(), 0);
        for nth in 0..count {
            let start = 8 + 8 * count + order.at(&table, 8 + 4 * nth, 4)?;
            let text = until_nul(slice(&table, start, table.len().saturating_sub(start))?);
            texts += text.len();
            LabelBudget::check(count, texts)?;
            labels.push((code(order.at(&table, 8 + 4 * (count + nth), 4)? as i32), decoder.exact(text)?));
        }
        bytes += texts.saturating_sub(length);
        sets.insert(decoder.exact(until_nul(&name[..name_bytes as usize]))?, labels);
        read_vec(input, if is_tagged { 6 } else { 0 })?;
    }
    Ok(sets)
}

/// One set of release 118, without its tags.
pub fn write(name: &str, labels: &[(String, String)]) -> Vec<u8> {
    let (mut offsets, mut values, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    for (value, label) in labels.iter().filter_map(|(code, label)| Some((stata_code(code)?, label))) {
        offsets.extend((texts.len() as u32).to_le_bytes());
        values.extend(value.to_le_bytes());
        texts.extend(label.bytes().chain([0]));
    }
    let sizes = [offsets.len() / 4, texts.len()].map(|size| (size as u32).to_le_bytes()).concat();
    let (table, mut name) = ([sizes, offsets, values, texts].concat(), name.as_bytes().to_vec());
    name.resize(129 + 3, 0);
    [&(table.len() as u32).to_le_bytes()[..], &name, &table].concat()
}
