// work SECONDS: computes in main > outer > a trait's method on a generic type.
use std::collections::BTreeMap;
use std::time::Instant;

mod store {
    pub trait Mix {
        fn mix(&self, x: u64) -> u64;
    }

    pub struct Table<T>(pub T);

    impl<T: Copy + Into<u64>> Mix for Table<T> {
        #[inline(never)]
        fn mix(&self, mut x: u64) -> u64 {
            for _ in 0..100_000 {
                x = x.wrapping_mul(6364136223846793005).wrapping_add(x >> 7) ^ self.0.into();
            }
            x
        }
    }
}

#[inline(never)]
fn outer(x: u64) -> u64 {
    use store::Mix;
    let rows: BTreeMap<u64, String> = (0..100).map(|i| (x ^ i, i.to_string())).collect();
    store::Table(rows.len() as u32).mix(x).wrapping_add(1)
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let (start, mut x) = (Instant::now(), 1);
    while start.elapsed().as_secs_f64() < seconds || x == 0 {
        x = outer(x);
    }
}
