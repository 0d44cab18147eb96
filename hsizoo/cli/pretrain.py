"""`hsizoo pretrain`."""

from hsizoo.cli import common


def pretrain(
    images: common.Images,
    out: common.ModelFolder,
    labels: common.FileLabels = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
    label_field: common.LabelField = None,
    layer: common.Layer = None,
    unlabelled: common.Unlabelled = None,
    zero_is_class: common.ZeroIsClass = False,
    variable: common.Variable = None,
    band_axis: common.BandAxis = None,
    nodata: common.NoData = None,
) -> None:
    """Pretrain ScaleMix on labelled scenes of any sensors. `train -m` then starts from it."""
    for_labels = common.label_options(label_field, layer, unlabelled, zero_is_class)
    for_cube = {"variable": variable, "band_axis": band_axis, "nodata": nodata}
    scenes = common.open_mixed(images, labels or [], for_labels, for_cube)

    import hsizoo
    from hsizoo.console import notice
    from hsizoo.evaluation.folder import check_folder

    check_folder(out, [file for scene in scenes for file in scene.files], overwrite)
    model = hsizoo.pretrain(scenes, seed=seed)
    if all(scene.dataset for scene in scenes):  # no path of the user's may reach the card
        model.history[-1]["command"] = f"hsizoo pretrain {' '.join(images)} --seed {seed} -o model"
    hsizoo.save_model(model, out, overwrite=overwrite)
    notice(f"Saved the model in {out}")
