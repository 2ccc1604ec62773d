//! Joins the shares of a data key that SOPS has split among key groups, by Shamir's scheme.

/// A share has one byte for each byte of the secret, and then the point at which those were evaluated.
pub fn combine(shares: &[Vec<u8>]) -> Option<Vec<u8>> {
    let shares: Vec<(&u8, &[u8])> = shares.iter().map(|share| share.split_last()).collect::<Option<_>>()?;
    let mut secret = vec![0; shares.first()?.1.len()];
    for (index, (point, bytes)) in shares.iter().enumerate() {
        // Lagrange's weight of this share at zero. To add and to subtract are both XOR.
        let others = shares.iter().enumerate().filter(|(other, _)| *other != index);
        let weight = others.fold(1, |weight, (_, (other, _))| multiply(weight, divide(**other, *other ^ *point)));
        secret.iter_mut().zip(*bytes).for_each(|(sum, byte)| *sum ^= multiply(*byte, weight));
    }
    Some(secret)
}

/// In the field of AES, with no branch that depends on the numbers.
fn multiply(one: u8, other: u8) -> u8 {
    let step = |sum: u8, bit: u8| (sum << 1) ^ ((sum >> 7) * 0x1b) ^ (((other >> bit) & 1) * one);
    (0..8).rev().fold(0, step)
}

/// The inverse of a number is its 254th power.
fn divide(dividend: u8, divisor: u8) -> u8 {
    (0..254).fold(dividend, |product, _| multiply(product, divisor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_points_of_a_line_give_its_secret() {
        assert_eq!(multiply(0x57, 0x83), 0xc1);
        for (secret, slope, points) in [(42, 7, [1, 2]), (0, 255, [200, 3]), (255, 0x53, [9, 255])] {
            let shares = points.map(|point| vec![secret ^ multiply(slope, point), point]);
            assert_eq!(combine(&shares), Some(vec![secret]));
        }
        assert_eq!(combine(&[Vec::new()]), None);
    }
}
