//! What a running kernel asks of the runtime. These tests use a small client of the hostcall protocol.

mod device_libraries;

use std::sync::mpsc;

use wavelift::Format;
use wavelift::emulator::{Argument, Device, Error, Launch, Stream};

use crate::support::{Folder, compile, options, strict_launch};

const CLIENT: &str = include_str!("client.ll");

fn device_with(kernel: &str, target: &str) -> Device {
    let mut device = Device::default();
    device.load(&compile(&format!("{CLIENT}{kernel}"), &options(target, Format::CodeObject)).unwrap().bytes).unwrap();
    device
}

fn launch_on(threads: usize, kernel: &str, work_items: u32, workgroup: u32) -> Launch {
    let mut launch = strict_launch(kernel, &[work_items], &[workgroup]);
    launch.threads = threads.try_into().ok();
    launch
}

fn printed(device: &mut Device) -> String {
    String::from_utf8(device.take_printed()).unwrap()
}

fn lines(numbers: impl IntoIterator<Item = u32>) -> String {
    numbers.into_iter().map(|number| format!("{number}\n")).collect()
}

#[test]
fn text_comes_by_workgroup_barrier_and_wave_at_any_number_of_threads() {
    let kernel = "define amdgpu_kernel void @k() {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %group = call i32 @llvm.amdgcn.workgroup.id.x()
          %first = mul i32 %group, 512
          %before = add i32 %first, %id
          call void @print(i64 0, i32 %before)
          call void @llvm.amdgcn.s.barrier()
          %after = add i32 %before, 256
          call void @print(i64 0, i32 %after)
          ret void
        }";
    for target in ["gfx942", "gfx1201"] {
        let mut device = device_with(kernel, target);
        for (threads, workgroups) in [(1, 2), (4, 100)] {
            device.run(&launch_on(threads, "k", workgroups * 256, 256)).unwrap();
            assert!(printed(&mut device) == lines(0..workgroups * 512), "{target} on {threads} threads");
        }
    }
}

#[test]
fn a_trap_is_reported_with_the_message_before_it() {
    let kernel = "define amdgpu_kernel void @k() {
          %group = call i32 @llvm.amdgcn.workgroup.id.x()
          call void @print(i64 0, i32 %group)
          %fails = icmp uge i32 %group, 300
          br i1 %fails, label %fail, label %done
        fail:
          call void @print(i64 1, i32 %group)
          call void @llvm.trap()
          unreachable
        done:
          ret void
        }";
    let mut device = device_with(kernel, "gfx1100");
    for threads in [3, 1] {
        let error = device.run(&launch_on(threads, "k", 400, 1)).unwrap_err().to_string();
        assert!(error.contains("workgroup (300, 0, 0)") && error.contains("after it reported: 300\n"), "{error}");
        assert_eq!((printed(&mut device), device.take_printed_errors()), (lines(0..=300), b"300\n".to_vec()));
    }
}

#[test]
fn text_is_not_held_back_in_a_kernel_that_goes_on() {
    let kernel = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          call void @print(i64 0, i32 7)
          br label %again
        again:
          store volatile i32 1, ptr addrspace(1) %out
          call void asm sideeffect \"IDLE\", \"\"()
          br label %again
        }";
    // These are much faster to emulate than the store.
    let kernel = &kernel.replace("IDLE", &"s_mov_b32 m0, 0\\0A".repeat(100));
    let (mut device, (sender, texts)) = (device_with(kernel, "gfx942"), mpsc::channel());
    let interrupter = device.interrupter();
    device.print_to(move |stream, text| {
        sender.send((stream, text.to_vec())).unwrap();
        interrupter.interrupt();
    });
    let mut launch = launch_on(1, "k", 1, 1);
    launch.arguments = vec![Argument::Buffer(device.allocate("out", &[], 4).unwrap())];
    launch.instruction_limit = 20_000_000;
    let error = device.run(&launch).unwrap_err().to_string();
    assert_eq!(texts.try_iter().collect::<Vec<_>>(), [(Stream::Output, b"7\n".to_vec())]);
    assert!(error.contains("interrupted"), "{error}");
}

/// Makes one call, and stores its answer.
const REQUEST: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %service, i64 %a, i64 %b) {
      %answer = call i64 @hostcall(i32 %service, i64 %a, i64 %b, i64 0, i64 0)
      store i64 %answer, ptr addrspace(1) %out
      ret void
    }";

fn request(device: &mut Device, service: u32, words: [u64; 2]) -> Result<u64, Error> {
    let (out, mut launch) = (device.allocate("out", &[], 8)?, launch_on(1, "k", 1, 1));
    launch.arguments = vec![Argument::Buffer(out), Argument::Value(service.to_le_bytes().to_vec())];
    launch.arguments.extend(words.map(|word| Argument::Value(word.to_le_bytes().to_vec())));
    device.run(&launch)?;
    Ok(u64::from_le_bytes(device.read(out)?.try_into().unwrap()))
}

#[test]
fn the_heap_has_its_size_and_lasts() {
    let mut device = device_with(REQUEST, "gfx90a");
    device.set_heap_size(3 << 20).unwrap();
    let slab = request(&mut device, 3, [0, 2 << 20]).unwrap();
    assert!(slab != 0 && slab.is_multiple_of(2 << 20));
    assert_eq!(request(&mut device, 3, [0, 2 << 20]).unwrap(), 0);
    assert!(device.set_heap_size(8 << 20).is_err());
    request(&mut device, 3, [slab, 0]).unwrap();
    assert!(request(&mut device, 3, [slab, 0]).unwrap_err().to_string().contains("freed already"));
    assert_eq!(request(&mut device, 3, [0, 3 << 20]).unwrap(), slab);
}

#[test]
fn a_call_that_cannot_be_served_is_a_fault() {
    let mut device = device_with(REQUEST, "gfx1030");
    for (service, cause) in [(1, "function of the host"), (2, "has not begun"), (9, "service 9")] {
        let error = request(&mut device, service, [0x100, 0]).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_command_prints_to_both_streams() {
    let (folder, both) = (Folder::new(), "call void @print(i64 0, i32 5) call void @print(i64 1, i32 6)");
    folder.write("k.ll", format!("{CLIENT}define amdgpu_kernel void @k() {{ {both} ret void }}"));
    let ran = folder.run("wavelift run k.ll --device gfx942 --kernel k --grid 2 --workgroup 2");
    assert_eq!((ran.status, &ran.stdout[..], &ran.stderr[..]), (Some(0), &b"5\n5\n"[..], "6\n6\n"));
}

/// One wave of each workgroup meets the others twice, the second time at resource 3 + 4, which the first has set up.
const WAVE_SYNC: &str = r#"define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %others, i32 %three) {
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %is.chosen = icmp eq i32 %id, 1
      br i1 %is.chosen, label %chosen, label %done
    chosen:
      %is.first = icmp eq i32 %group, 0
      br i1 %is.first, label %first, label %all
    first:
      call void @llvm.amdgcn.ds.gws.init(i32 %others, i32 7)
      br label %all
    all:
      call void @llvm.amdgcn.ds.gws.barrier(i32 %others, i32 0)
      atomicrmw add ptr addrspace(1) %out, i32 1 syncscope("agent") seq_cst
      %seven = add i32 %three, 4
      call void @llvm.amdgcn.ds.gws.barrier(i32 %others, i32 %seven)
      %count = load atomic i32, ptr addrspace(1) %out syncscope("agent") acquire, align 4
      %own = getelementptr [1 x i32], ptr addrspace(1) %out, i32 1, i32 %group
      store i32 %count, ptr addrspace(1) %own
      br label %done
    done:
      ret void
    }"#;

#[test]
fn global_wave_sync_needs_a_cooperative_launch() {
    let folder = Folder::new();
    folder.write("k.ll", WAVE_SYNC);
    for target in ["gfx90a", "gfx942", "gfx1030", "gfx1100"] {
        let run =
            format!("wavelift run k.ll --device {target} --strict --kernel k --workgroup 128 out:-:6xi32 i32:4 i32:3");
        for jobs in [1, 3] {
            assert_eq!(folder.run(&format!("{run} --grid 640 --cooperative --jobs {jobs}")).text(), "5 5 5 5 5 5\n");
        }
        folder.run(&format!("{run} --grid 640")).assert_failed(1, "needs a cooperative launch");
        folder.run(&format!("{run} --grid 512 --cooperative")).assert_failed(1, "deadlock");
        folder.run(&format!("{run} --grid 12800000 --cooperative")).assert_failed(1, "can be resident at once");
    }
    folder.run("wavelift compile k.ll --target gfx1201 -o k.hsaco").assert_failed(1, "ds_gws");
}
