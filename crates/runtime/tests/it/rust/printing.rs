//! `println!` and its kin show on every device what they do under rustc.

use std::process::Command;

use raywarp_kernel::glam::{IVec2, Mat2, Vec3};
use raywarp_kernel::{f16, kernel};

use super::{KERNELS, devices};

#[derive(Debug)]
#[allow(dead_code)]
enum Event {
    Nothing,
    Hit(u8, Option<f32>),
    Miss { at: IVec2, flags: (bool,) },
}

#[kernel(strict_floats)]
fn talk(i: u32, speaker: u32, failing: u32) {
    if i != speaker {
        return;
    }
    let (x, n) = (i as f32 / 3.0, -(i as i32));
    println!(
        "thread {i}: {x} {x:?} {:.3} {0:+09.2e} {{{n:>6}}} {n:#x} {n:*^+7} {wide:#018b}",
        -x,
        wide = u64::from(i) << 40
    );
    print!("{:?} {} {:<6}|", 1e20 * x, f64::from(i) / 7.0, x > 1.0);
    println!(
        "{} {:?} {:x} {:05}",
        f16::from_f32(x),
        [f32::from_bits(0x7f80_0000 + i / 100), 0.0 * x],
        n as i8,
        i as usize
    );
    let event = match i % 3 {
        0 => Event::Nothing,
        1 => Event::Hit(i as u8, Some(x)),
        _ => Event::Miss { at: IVec2::new(n, 1), flags: (true,) },
    };
    println!("{event:?} {event:#?}");
    println!("{0} {0:.1} {0:?} {1:?}", Vec3::splat(x), Mat2::IDENTITY * x);
    println!();
    eprintln!("twice is {}", 2 * dbg!(i + 1));
    assert!(i != failing);
}

/// Runs in a process of its own, whose output [`every_device_prints_what_rustc_does`] reads.
#[test]
#[ignore = "another test runs it"]
fn print_on_every_device() {
    for device in devices() {
        println!("<device>");
        eprintln!("<device>");
        for speaker in 70..73 {
            let outcome = device.launch(100, talk::call(speaker, 72)).and_then(|()| device.finish());
            assert_eq!(outcome.is_err(), speaker == 72);
        }
    }
    println!("<device>");
    eprintln!("<device>");
}

#[test]
fn every_device_prints_what_rustc_does() {
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["print_on_every_device", "--ignored", "--nocapture"])
        .output()
        .unwrap();
    let [output, errors] = [child.stdout, child.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(child.status.success(), "{errors}");
    for (text, expected) in [(output, "thread 72: 24 24.0 -24.000"), (errors, "i + 1 = 73\ntwice is 146\n")] {
        let parts = Vec::from_iter(text.split("<device>\n"));
        let [_, native, others @ .., _] = &parts[..] else { panic!("{text}") };
        assert!(native.contains(expected) && !others.is_empty(), "{native}");
        others.iter().for_each(|other| assert_eq!(other, native));
    }
}
