<PAMDataset/>
