use std::io::Write;

use super::*;

const HEADER: &str = "A 3 263427 197888 5 UTF-8 ";

/// A seeded linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn text(&mut self) -> String {
        let alphabet = ['a', '7', '0', ' ', '\n', '\\', '"', '\0', 'ß', '年', '🙂'];
        (0..self.below(6)).map(|_| alphabet[self.below(alphabet.len())]).collect()
    }

    fn object(&mut self, depth: usize) -> Object {
        if self.below(5) < depth {
            return Object::string(&self.text());
        }
        let names: Vec<String> = (0..self.below(4)).map(|_| self.text()).collect();
        Object::named_list(names.iter().map(|name| (name.as_str(), self.object(depth + 1))).collect())
    }
}

fn compressed(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    let bytes = encoder.finish().unwrap();
    let hex: Vec<String> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{HEADER}24 {} {}\n", bytes.len(), hex.join(" ")).into_bytes()
}

#[test]
fn any_tree_survives_plain_and_compressed() {
    let mut random = Random(1);
    for _ in 0..300 {
        let object = random.object(0);
        let text = serialize(&object);
        assert_eq!(parse(text.as_bytes()).unwrap(), object);
        assert_eq!(parse(&compressed(text.as_bytes())).unwrap(), object);
    }
}

#[test]
fn any_cut_is_an_error() {
    let mut random = Random(2);
    for _ in 0..300 {
        let text = serialize(&Object::named_list(vec![("x", random.object(0))]));
        // The last token is the 254 that ends the attributes.
        let cut = random.below(text.len() - "254\n".len());
        assert!(parse(&text.as_bytes()[..cut]).is_err(), "{}", &text[..cut]);
    }
}

#[test]
fn reads_escapes_latin1_and_back_references() {
    let inner = r"531 1 16 1 16393 5 a\t\344\?1 1026 1 262153 5 names 16 1 262153 5 label 254";
    let object = parse(format!("{HEADER}531 1 {inner} 1026 511 16 1 262153 1 x 254").as_bytes()).unwrap();
    assert_eq!(object.member("x").unwrap().member("label").unwrap().text(), Ok(Some("a\tä?1")));
}

#[test]
fn limits_refuse_quickly() {
    let error = |body: String| parse(format!("{HEADER}{body}").as_bytes()).unwrap_err();
    assert_eq!(error("19 1 ".repeat(10_000)), "it is nested more than 100 deep");
    assert_eq!(error("19 9000000000000 254".into()), "it is cut short");
    assert_eq!(error(format!("19 2000001 {}", "254 ".repeat(2_000_001))), "it holds more than 2000000 objects");
    assert_eq!(parse(&compressed(&vec![b' '; MAX_BYTES + 1])).unwrap_err(), "it is larger than the limit of 64 MiB");
}
